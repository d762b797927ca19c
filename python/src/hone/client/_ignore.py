"""The patterns of a .detignore."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Sequence
from pathlib import Path

_NEVER_CODE = [".git", "__pycache__/", "*.pyc", ".venv/", ".DS_Store"]


def patterns_of(folder: Path) -> list[str]:
    own = folder / ".detignore"
    text = own.read_text("utf-8", "surrogateescape") if own.is_file() else ""
    return [*_NEVER_CODE, *map(str.strip, text.split("\n"))]


def _name_matches(pattern: str, name: str) -> bool:
    """As C's fnmatch, which unlike Python's has backslashes and [^...]."""
    escaped = re.sub(
        r"\\(.)|\[\^", lambda m: "[!" if not m[1] else f"[{m[1]}]" if m[1] in "*?[" else m[1], pattern
    )
    return fnmatch.fnmatchcase(name, escaped)


def _matches(pattern: Sequence[str], names: Sequence[str]) -> bool:
    if not pattern:
        return not names
    if pattern[0] == "**" and len(pattern) > 1:
        return any(_matches(pattern[1:], names[start:]) for start in range(len(names)))
    return bool(names) and _name_matches(pattern[0], names[0]) and _matches(pattern[1:], names[1:])


def is_ignored(lines: Sequence[str], names: Sequence[str], is_folder: bool) -> bool:
    """By .gitignore's rules: the last line that matches decides."""
    for line in reversed(lines):
        if not line or line.startswith("#") or (line.endswith("/") and not is_folder):
            continue
        pattern = line.removeprefix("!").removesuffix("/")
        if _matches(pattern.removeprefix("/").split("/"), names if "/" in pattern else names[-1:]):
            return not line.startswith("!")
    return False
