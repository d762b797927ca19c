"""Folders as uploads: an experiment's code, by the rules of `hone experiment create`, or a model."""

from __future__ import annotations

import json
import os
import socket
import subprocess
import tarfile
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from hone.client._connection import Connection
from hone.client._ignore import is_ignored, patterns_of

_MOST_CODE_MIB = 100


def _code_under(root: Path, folder: Path, lines: Sequence[str]) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        is_folder = path.is_dir() and not path.is_symlink()
        if is_ignored(lines, path.relative_to(root).parts, is_folder):
            continue
        if path.is_symlink():
            warnings.warn(f"{path} is a link, so it is left out.", stacklevel=1)
        elif is_folder and not any((path / mark).exists() for mark in ("run.json", "owner.lock")):
            yield from _code_under(root, path, lines)
        elif path.is_file():
            yield path


def _send(connection: Connection, route: str, folder: Path, files: Sequence[Path]) -> str:
    connection.get("/me")  # a refusal is quicker before the upload
    with tempfile.TemporaryFile() as packed:
        # Without dereference, a file with two names would be packed as a link, which the server refuses.
        with tarfile.open(fileobj=packed, mode="w", format=tarfile.GNU_FORMAT, dereference=True) as tar:
            for path in files:
                tar.add(path, path.relative_to(folder).as_posix())
        return connection.upload(route, packed)


def upload_code(connection: Connection, folder: Path) -> str:
    if not folder.is_dir():
        raise NotADirectoryError(f"{folder} is not a folder. Give the one that holds the experiment's code.")
    files = list(_code_under(folder, folder, patterns_of(folder)))
    sizes = {path: path.stat().st_size for path in files}
    if (total := sum(sizes.values())) > _MOST_CODE_MIB << 20:
        largest = max(files, key=sizes.__getitem__).relative_to(folder).as_posix()
        raise ValueError(
            f"{folder} holds {total >> 20} MiB, and an experiment's code may have {_MOST_CODE_MIB}. List "
            f"large files, such as {largest!r}, in a .detignore there."
        )
    return _send(connection, "/uploads/code", folder, files)


def _git(folder: Path, *words: str) -> str | None:
    try:
        command = ["git", "--no-optional-locks", "-C", str(folder), *words]
        printed = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        return None
    return printed[: 1 << 16].decode(errors="replace").rpartition("\n")[0]


def origin_of(code: Path) -> dict[str, Any]:
    """Where an experiment comes from."""
    git = None
    if commit := _git(code, "rev-parse", "HEAD"):
        changes = _git(code, "status", "--porcelain", "--untracked-files=no") or ""
        git = {
            "commit": commit,
            "branch": _git(code, "branch", "--show-current") or "",
            "remote": _git(code, "remote", "get-url", "origin") or "",
            "changed": [line[3:] for line in changes.split("\n") if line],
        }
    return {"folder": os.getcwd(), "host": socket.gethostname(), "git": git}


def _run_state(folder: Path) -> dict[str, Any]:
    try:
        state = json.loads((folder / "run.json").read_bytes())
    except (FileNotFoundError, ValueError):  # it may be a program's own file of that name
        return {}
    return state if isinstance(state, dict) else {}


def upload_model(connection: Connection, given: Path) -> dict[str, Any]:
    """The fields that register the model of a run, of a sweep's best trial, or in that very folder."""
    if not given.is_dir():
        raise NotADirectoryError(f"{given} is not a folder. Give that of a run, a sweep or a model.")
    source = (given / "best" if (given / "home.json").exists() else given).resolve()
    for above in (source, *source.parents):
        if _run_state(above).get("compliant") is True:
            raise ValueError(f"the run in {above} has logging.compliant, so its model is never uploaded.")
    is_run = (source / "run.json").exists()
    folder = source / "model" if is_run else source
    if not folder.is_dir():
        raise FileNotFoundError(f"the run in {given} has no model yet.")
    paths = sorted(folder.rglob("*"))
    if links := [path for path in paths if path.is_symlink()]:
        raise ValueError(f"{links[0]} is a link. Register a copy made with `cp -rL`.")
    origin = {"host": socket.gethostname(), "folder": str(source)}
    return {
        "upload": _send(connection, "/uploads/model", folder, [path for path in paths if path.is_file()]),
        "lineage": {"origin": origin, "run": _run_state(source if is_run else source.parent)},
    }
