"""Usage: python3 -m determined._check DIR ENTRYPOINT_WORD..."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from determined._check._commands import in_entrypoint, in_shell_script
from determined._check._finding import Finding
from determined._check._python import in_python
from hone.client._ignore import is_ignored, patterns_of


def _sources(root: Path) -> Iterator[Path]:
    """As the trial's copy has them: no links, environments, run folders or what .detignore names."""
    patterns = patterns_of(root)
    for folder, folders, files in os.walk(root):
        if Path(folder) != root and (
            {"pyvenv.cfg", "run.json", "home.json"} & {*files} or "conda-meta" in folders
        ):
            folders.clear()
            continue
        above = Path(folder).relative_to(root).parts
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith(".") and not is_ignored(patterns, (*above, name), is_folder=True)
        )
        for path in (Path(folder, name) for name in sorted(files) if name.endswith((".py", ".sh"))):
            if (
                path.is_file()
                and not path.is_symlink()
                and not is_ignored(patterns, (*above, path.name), is_folder=False)
            ):
                yield path


def check(root: Path, entrypoint: list[str]) -> dict[str, object]:
    found = [("", finding) for finding in in_entrypoint(root, entrypoint)]
    sources = list(_sources(root))
    for path in sources:
        try:
            findings = [*(in_python if path.suffix == ".py" else in_shell_script)(path.read_bytes())]
        except OSError as error:
            findings = [Finding(1, "a file that cannot be read", False, f"{error.strerror}.")]
        file = os.fsencode(path.relative_to(root)).decode(errors="replace")
        found += [(file, finding) for finding in sorted(findings)]
    first: dict[tuple[str, str], dict[str, object]] = {}
    for file, finding in found:
        first.setdefault((file, finding.name), {"file": file, **finding._asdict()})
    return {"files": sum(path.suffix == ".py" for path in sources), "findings": list(first.values())}


if __name__ == "__main__":
    print(json.dumps(check(Path(sys.argv[1]), sys.argv[2:])))
