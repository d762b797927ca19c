"""`hone predict`."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from hone._table import Table
from hone.engine import _frames
from hone.engine._commands import key_words, operand, result_of
from hone.engine._process import execute, find_program


def _text_rows(items: list[Any]) -> tuple[list[dict[str, Any]], list[str]]:
    """Rows for texts, or for tuples of as many texts each; and their columns."""
    width = len(items[0]) if isinstance(items[0], (list, tuple)) else 1
    names = ["text"] if width == 1 else [f"text_{number + 1}" for number in range(width)]
    rows = []
    for position, item in enumerate(items):
        texts = item if isinstance(item, (list, tuple)) else [item]
        if len(texts) != width or not all(isinstance(text, str) for text in texts):
            wanted = "a text" if width == 1 else f"{width} texts"
            raise TypeError(f"item {position} of the data is {item!r:.80}, and should be {wanted}.")
        rows.append(dict(zip(names, texts)))
    return rows, names


def _is_prose(given: str) -> bool:
    """Whether it is surely no path, glob or Hub name."""
    return not re.search(r"[/*?\[]\S|\.\w+$", given) and not os.path.exists(os.path.expanduser(given))


def _input_of(data: Any, folder: Path) -> tuple[dict[str, object], bytes]:
    """The keys and the standard input that give the engine this data."""
    if isinstance(data, str) and _is_prose(data):
        raise FileNotFoundError(f"there is no file {data!r:.80}. To predict for one text, put it in a list.")
    if isinstance(data, (str, os.PathLike)):
        return {"data.test": data}, b""
    if _frames.is_frame(data) or all(isinstance(item, Mapping) for item in data):
        return {"data.test": _frames.write(data, folder, "rows")}, b""
    if all(isinstance(item, os.PathLike) for item in data):
        paths = [os.fsencode(item) for item in data]
        if any(b"\n" in path for path in paths):
            raise ValueError("an image's path holds a line break. Rename the file.")
        return {}, b"\n".join(paths) + b"\n"
    rows, names = _text_rows(data)
    return {"data.test": _frames.write(rows, folder, "texts"), "data.text_field": names}, b""


def predict(
    model: str | os.PathLike[str],
    data: object,
    keys: Mapping[str, object] | None = None,
    /,
    *,
    progress: bool = True,
    **more: object,
) -> Table[dict[str, Any]]:
    """A prediction for each row, in order, as `hone predict` gives it.

    `model` is a Run, a folder, a Hub name or "registry:NAME@VERSION". `data` is a path, a pandas DataFrame,
    a Dataset, or a list of texts, of tuples of texts, of dicts, or of images' `Path`s. Keys: see `train`.
    """
    find_program()
    rows: Any = data
    if not isinstance(data, (str, os.PathLike)):
        if isinstance(data, (Mapping, bytes)) or not (_frames.is_frame(data) or isinstance(data, Iterable)):
            raise TypeError(f"cannot predict for a {type(data).__name__}. Give a path, a frame or a list.")
        rows = data if _frames.is_frame(data) else list(rows)
        if len(rows) == 0:
            return Table()
    with tempfile.TemporaryDirectory(prefix="hone-") as folder:
        source, stdin = _input_of(rows, Path(folder))
        words = ["predict", "--json", operand(model), *key_words(source, keys, more)]
        predictions: Table[dict[str, Any]] = Table(
            result_of(execute(words, progress=progress, stdin=stdin), progress)
        )
    if _frames.is_a(data, "pandas", "DataFrame") or _frames.is_a(data, "pandas", "Series"):
        predictions._origin = (data.index, list(predictions))  # type: ignore[attr-defined]
    return predictions
