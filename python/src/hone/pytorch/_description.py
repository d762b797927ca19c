"""What a checkpoint needs to build its trial again: the class, its source and its settings."""

from __future__ import annotations

import json
import os
import site
import sys
from pathlib import Path
from typing import Any

from hone.pytorch import _files
from hone.pytorch._context import PyTorchTrialContext
from hone.pytorch._masking import masked
from hone.pytorch._trial import PyTorchTrial

_COMMAND_KEYS = ("entrypoint", "environment", "slurm", "pbs")  # whose text may hold a secret anywhere


def _module_name(trial: PyTorchTrial) -> str:
    """A script's is the name that would import it."""
    module = sys.modules.get(type(trial).__module__)
    spec, file = getattr(module, "__spec__", None), getattr(module, "__file__", None)
    return str(spec.name) if spec else Path(file).stem if file else type(trial).__module__


def _prefixes(*folders: str) -> tuple[str, ...]:
    """As text, since pathlib takes long to compare thousands of modules' paths."""
    forms = os.path.abspath, os.path.realpath
    return tuple(os.path.join(form(folder), "") for folder in folders for form in forms)


def _sources(trial: PyTorchTrial) -> dict[str, bytes]:
    """The imported modules that are the project's own, by their places on the import path."""
    own_file = getattr(sys.modules.get(type(trial).__module__), "__file__", None)
    roots = _prefixes(os.getcwd(), *([os.path.dirname(own_file)] if own_file else []))
    installed = _prefixes(sys.prefix, sys.base_prefix, site.getuserbase())
    foreign = tuple(each for each in installed if not any(root.startswith(each) for root in roots))
    sources = {}
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")  # getattr would wake lazy modules
        if not isinstance(file, str) or not file.endswith(".py") or "-packages" in file:
            continue
        if name.partition(".")[0] in ("hone", "determined", "__mp_main__"):
            continue
        path = os.path.abspath(file)
        if not path.startswith(roots) or path.startswith(foreign):
            continue
        if name == "__main__":
            if file != own_file:
                continue
            name = _module_name(trial)
        if os.path.isfile(path):
            place = name.replace(".", "/") + ("/__init__.py" if path.endswith("/__init__.py") else ".py")
            sources[place] = Path(path).read_bytes()
    return sources


class Description:
    """Taken as training begins, so that later edits to the source do not reach the checkpoints."""

    def __init__(self, trial: PyTorchTrial, context: PyTorchTrialContext) -> None:
        config = {key: value for key, value in context._config.items() if key not in _COMMAND_KEYS}
        self._sources = _sources(trial)
        self._facts = {
            "format_version": _files.FORMAT,
            "trial_type": "PyTorchTrial",
            "trial_cls_spec": f"{_module_name(trial)}:{type(trial).__qualname__}",
            "trial_in_main": type(trial).__module__ == "__main__",
            "hparams": masked(context.get_hparams()),
            "experiment_config": masked(config),
            "seed": context._seed,
        }

    def write(self, folder: Path, progress: dict[str, Any]) -> None:
        for place, source in self._sources.items():
            path = folder / "code" / place
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(source)
        text = json.dumps({**self._facts, "progress": progress}, indent=2, default=_plain)
        (folder / _files.DESCRIPTION).write_text(text + "\n", encoding="utf-8")


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)
