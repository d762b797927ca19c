"""Callbacks that join a framework's own training loop to a `hone.core` context.

IgniteCallback, KerasCallback, LightningCallback and TransformersCallback each import their framework when
they are first named.
"""

from __future__ import annotations

import importlib
import importlib.util
from typing import TYPE_CHECKING

__all__ = ["IgniteCallback", "KerasCallback", "LightningCallback", "TransformersCallback"]

if TYPE_CHECKING:
    from hone.callbacks._ignite import IgniteCallback
    from hone.callbacks._keras import KerasCallback
    from hone.callbacks._lightning import LightningCallback
    from hone.callbacks._transformers import TransformersCallback
else:
    _FRAMEWORKS = {
        "IgniteCallback": ["ignite"],
        "KerasCallback": ["keras"],
        "LightningCallback": ["lightning", "pytorch_lightning"],
        "TransformersCallback": ["transformers"],
    }

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}._{name.removesuffix('Callback').lower()}"), name)

    def __dir__() -> list[str]:
        """Those whose framework is installed, since help() fetches every name."""
        return [name for name in __all__ if any(map(importlib.util.find_spec, _FRAMEWORKS[name]))]
