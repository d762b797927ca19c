from __future__ import annotations

import copy
from typing import Any

from determined._missing import not_covered
from hone._trees import overlaid

__all__ = ["merge_dicts"]


def merge_dicts(base_dict: dict[Any, Any], source_dict: dict[Any, Any]) -> dict[Any, Any]:
    """A copy of the first, with the second's values put in at any depth."""
    return overlaid(copy.deepcopy(base_dict), source_dict)


__getattr__ = not_covered(__name__)
