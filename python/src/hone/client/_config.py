"""Experiment files and dicts, as the JSON that the server takes."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any

from hone._trees import leaves, overlaid

_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
# Where 007 and 1.10 are names.
_TEXT_KEYS = (("name",), ("data", "label_names"), ("data", "positive_label"))


class NeedsEngine(Exception):
    """Only the `hone` program can compose the config, for this reason."""


def merged(config: Mapping[str, Any], *changes: Mapping[str, Any] | None) -> dict[str, Any]:
    """Dicts join, and anything else replaces. A change's own key may have dots, as in "trainer.epochs"."""
    result = dict(config)
    for key, value in (item for each in changes if each for item in each.items()):
        _set(result, key, value)
    return result


def composed(config: Mapping[str, Any], keys: Mapping[str, Any]) -> dict[str, Any]:
    """`merged`, unless that takes the engine's presets, or its knowledge of what a short form stands for."""
    if "entrypoint" not in config and "entrypoint" not in keys:
        given = [*leaves(config), *leaves(keys)]
        for name, value in given:
            if name in ("data", "trainer") and value is not None:
                raise NeedsEngine(f"{name}={value} chooses from a group")
            below = [other for other, _ in given if other.startswith(f"{name}.")]
            if below and value is not None and not name.startswith("hyperparameters."):
                raise NeedsEngine(f"it sets both {name} and {below[0]}")
    return merged({}, config, keys)


def _set(tree: dict[str, Any], key: str, value: Any) -> None:
    first, dot, rest = key.partition(".")
    if key in tree or not dot:  # a hyperparameter may have dots in its name
        tree.update(overlaid(tree, {key: value}))
        return
    tree[first] = dict(tree[first]) if isinstance(tree.get(first), Mapping) else {}
    _set(tree[first], rest, value)


def _scalar(text: str, is_name: bool) -> Any:
    """As Hone reads YAML, which is not as PyYAML does: 1e-4 is a number, 010 is ten, and no is text."""
    if text in ("", "~", "null", "Null", "NULL"):
        return None
    if text.lower() in ("true", "false") and not is_name:
        return text.lower() == "true"
    if is_name or not _NUMBER.fullmatch(text) or not math.isfinite(float(text)):
        return text
    return int(text) if text.lstrip("+-").isdigit() else float(text)


def _value(
    node: Any, path: tuple[str, ...], above: tuple[Any, ...], names: Container[tuple[str, ...]]
) -> Any:
    def refuse(at: Any, fault: str) -> ValueError:
        return ValueError(f"{at.start_mark.name}:{at.start_mark.line + 1}: {fault}")

    if node.id == "scalar":
        return node.value if node.style else _scalar(node.value, path in names)
    if node in above:
        raise refuse(node, "this alias stands inside its own anchor, a cycle.")
    if node.id == "sequence":
        return [_value(item, path, (*above, node), names) for item in node.value]
    entries: dict[str, Any] = {}
    for key, item in node.value:
        if key.id != "scalar":
            raise refuse(key, "a key must be text. Put quotes around a value that starts with { or [.")
        if key.value in entries:
            raise refuse(key, f"{key.value!r} is given twice. Remove one.")
        entries[key.value] = _value(item, (*path, key.value), (*above, node), names)
    others = entries.pop("<<", [])
    for other in others if isinstance(others, list) else [others]:
        if not isinstance(other, dict):
            raise refuse(node, "<< takes a map, or a list of maps.")
        entries.update({name: value for name, value in other.items() if name not in entries})
    return entries


def _parse_yaml(file: Path) -> Any:
    try:
        import yaml  # type: ignore[import-untyped, unused-ignore]
    except ImportError:
        raise NeedsEngine("PyYAML is not installed (`pip install pyyaml` would do)") from None
    try:
        with file.open("rb") as stream:
            root = yaml.compose(stream, yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise ValueError(f"{file} is not valid YAML: {error}") from None
    return None if root is None else _value(root, (), (), () if has_entrypoint(file) else _TEXT_KEYS)


def has_entrypoint(file: Path) -> bool:
    """Its data is then its own, and ${...} is left for the shell."""
    return re.search(rb"""^["']?entrypoint["']?\s*:""", file.read_bytes(), re.MULTILINE) is not None


def read(file: Path) -> dict[str, Any]:
    try:
        config = json.loads(file.read_bytes()) if file.suffix == ".json" else _parse_yaml(file)
    except json.JSONDecodeError as error:
        raise ValueError(f"{file} is not valid JSON: {error}") from None
    if not isinstance(config, dict):
        raise ValueError(f"{file} is no experiment file, which is a map of keys.")
    if "defaults" in config or (
        "entrypoint" not in config and re.search(r'\$\{|"\?\?\?"', json.dumps(config))
    ):
        raise NeedsEngine("it has a defaults list or ${...}")
    return config
