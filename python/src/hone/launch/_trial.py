"""Trains the class that a `module:Class` entrypoint names."""

from __future__ import annotations

import importlib
import os
import sys

from hone.launch._command import LaunchError, run_main


def _load(entrypoint: str) -> type:
    module_name, _, class_name = entrypoint.partition(":")
    if os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())
    try:
        found: object = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        if not f"{module_name}.".startswith(f"{error.name}."):
            raise  # from the module's own imports, so its traceback helps
        raise LaunchError(f"the entrypoint is {entrypoint}, but there is no module {module_name}.") from None
    for name in class_name.split("."):
        found = getattr(found, name, None)
    if not isinstance(found, type):
        raise LaunchError(f"the entrypoint is {entrypoint}, but {module_name} has no class {class_name}.")
    return found


def run_class(entrypoint: str) -> int:
    sys.argv = [entrypoint]  # the class may parse arguments, and ours are not its own
    trial = _load(entrypoint)
    from hone.pytorch._trainer import run_trial

    run_trial(trial)
    return 0


if __name__ == "__main__":
    run_main(lambda: run_class(sys.argv[1]))
