"""Runs a command with its rank before each line of its output."""

import argparse
import os

from hone.launch._children import Child, supervise
from hone.launch._command import LaunchError, command_of, run_main
from hone.launch._ranks import GRACE_SECONDS

__all__: list[str] = []


def _main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m determined.launch.wrap_rank")
    parser.add_argument("--no-redirect-stdio", action="store_true", help="always so")
    parser.add_argument("rank", help="a number, or variables that may hold it, with commas between")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()
    given = [arguments.rank, *(os.environ.get(name, "") for name in arguments.rank.split(","))]
    rank = next((int(text) for text in given if text.isdecimal()), None)
    if rank is None:
        raise LaunchError(f"the rank {arguments.rank} is no number, and no variable that holds one.")
    return supervise([Child(command_of(parser, arguments), {}, rank)], GRACE_SECONDS)


if __name__ == "__main__":
    run_main(_main)
