"""What the commands share: their arguments as words, and their results."""

from __future__ import annotations

import json
import os
import warnings
from collections.abc import Mapping
from typing import Any

from hone.engine import _frames
from hone.engine._keys import override_words
from hone.engine._process import Outcome


def _with_files(value: object, key: str) -> object:
    """The value, with a file's path in place of each frame."""
    if _frames.is_frame(value):
        return _frames.keep(value, next((name for name in ("validation", "test") if name in key), "train"))
    if isinstance(value, Mapping):
        return {name: _with_files(item, f"{key}.{name}") for name, item in value.items()}
    return [_with_files(item, key) for item in value] if isinstance(value, (list, tuple)) else value


def key_words(*keys: Mapping[str, object] | None) -> list[str]:
    files = ({key: _with_files(value, str(key)) for key, value in each.items()} for each in keys if each)
    return [word for each in files for word in override_words(each)]


def result_of(outcome: Outcome, has_shown_messages: bool) -> Any:
    for warning in [] if has_shown_messages else outcome.warnings():
        warnings.warn(warning, stacklevel=3)
    return json.loads(outcome.check())


def operand(path: str | os.PathLike[str]) -> str:
    """So that it cannot be taken for a flag or a key."""
    word = os.path.expanduser(path)
    return os.path.abspath(word) if isinstance(path, os.PathLike) or os.path.exists(word) else word
