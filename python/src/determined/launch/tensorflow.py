"""On one machine, TensorFlow uses all the GPUs from one process, so this runs the command as it is."""

import argparse

from hone.launch._command import LaunchError, become, command_of, run_main
from hone.launch._ranks import Layout

__all__: list[str] = []


def _main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m determined.launch.tensorflow")
    parser.add_argument("--port", type=int, help="for several machines")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    command = command_of(parser, parser.parse_args())
    layout = Layout.read()
    if layout.nodes > 1:
        raise LaunchError(f"TensorFlow is started on one machine only, and this trial has {layout.nodes}.")
    become(command, {"DET_CHIEF_IP": layout.address})


if __name__ == "__main__":
    run_main(_main)
