"""Usage: `python -m bench [BENCHMARK]`; --help lists them.

HONE_BIN names the hone executable and HONE_TEST_DATA the folder of public data sets, such as sst2/.
For `server`, HONE_MLFLOW names the mlflow executable.
Tables go to stdout and progress to stderr. Exit status: 0 done, 2 bad usage or set-up, 1 a failed run, a
failed check or a missed accuracy target. A missed speed target is only reported, as timings are noisy.
"""

import argparse
import os
import sys
from collections.abc import Callable, Collection
from pathlib import Path

from bench import (
    accuracy,
    checkpoint,
    growth,
    predict,
    prepare,
    processes,
    reporting,
    search,
    server,
    speed,
    ui,
)
from bench.contenders import CONTENDERS, TRAINER
from bench.environment import BenchError, SetupError, usable_cores
from bench.workloads import WORKLOADS


def at_least(minimum: int) -> Callable[[str], int]:
    def integer(text: str) -> int:
        if int(text) < minimum:
            raise argparse.ArgumentTypeError(f"must be at least {minimum}, not {text}")
        return int(text)

    return integer


def add_selection(parser: argparse.ArgumentParser, flag: str, names: Collection[str]) -> None:
    """Adds a flag that takes some of `names`, separated by commas."""

    def selection(text: str) -> list[str]:
        chosen = list(dict.fromkeys(text.split(",")))
        for name in chosen:
            if name not in names:
                raise argparse.ArgumentTypeError(f"unknown name '{name}'; choose from {', '.join(names)}")
        return chosen

    parser.add_argument(
        flag, type=selection, default=list(names), metavar="A,B", help=f"of {', '.join(names)} (default: all)"
    )


def add_counts(parser: argparse.ArgumentParser, *counts: tuple[str, int, int, str]) -> None:
    """Each is a flag, its least value, its default and its meaning."""
    for flag, least, default, meaning in counts:
        parser.add_argument(
            flag, type=at_least(least), default=default, help=f"{meaning} (default: {default})"
        )


def writable(text: str) -> Path:
    if Path(text).is_dir() or not os.access(Path(text).parent, os.W_OK):
        raise argparse.ArgumentTypeError(f"cannot write {text}; name a file in a folder that exists")
    return Path(text)


def seeds(text: str) -> list[int]:
    return [at_least(0)(seed) for seed in text.split(",")]


def parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench", description="Hone's benchmarks.")
    commands = parser.add_subparsers(dest="command", required=True)
    rounds = ("--rounds", 1, 3, "runs of each contender")
    threads = ("--threads", 1, usable_cores(), "of each contender")

    command = commands.add_parser("speed", help="time Hone against the Hugging Face Trainer (the default)")
    add_selection(command, "--rows", WORKLOADS)
    add_selection(command, "--contenders", CONTENDERS)
    add_counts(command, rounds)
    command.add_argument("--steps", type=at_least(2), help="steps a run, with warm-up (default: by row)")
    add_counts(command, threads)
    command.add_argument("--json", type=writable, metavar="FILE", help="also write every measurement to FILE")
    command.add_argument("--chart", type=writable, metavar="FILE", help="also draw the speeds, in SVG")

    command = commands.add_parser("predict", help="time hone predict against ONNX Runtime")
    add_selection(command, "--rows", predict.ROWS)
    add_counts(command, rounds, threads)

    command = commands.add_parser("growth", help="check that time per token and memory stay flat")
    add_selection(command, "--parts", ["time", "memory"])
    add_counts(command, rounds, ("--steps", 100, 10_000, "of the run whose memory is watched"), threads)

    command = commands.add_parser("processes", help="time two processes against one, and the Trainer's DDP")
    add_selection(command, "--contenders", processes.CONTENDERS)
    add_counts(command, rounds)
    command.add_argument(
        "--steps", type=at_least(2), default=22, help="steps of two processes, with warm-up (default: 22)"
    )

    command = commands.add_parser("prepare", help="time hone prepare against the datasets library")
    command.add_argument(
        "--rows", type=at_least(100), default=1_000_000, help="Hone also gets 10x as many (default: 1000000)"
    )
    add_counts(command, rounds)

    command = commands.add_parser("checkpoint", help="time the pause of a save against a copy in memory")
    add_selection(command, "--models", checkpoint.MODELS)
    add_counts(command, threads)
    command.add_argument(
        "--spacing", type=at_least(1), default=1, help="multiplies the time between saves, for a slow disk"
    )

    command = commands.add_parser(
        "server", help="time the server's start and queries, and metrics against MLflow"
    )
    add_counts(
        command,
        ("--trials", 10, 10_000, "in the large home"),
        ("--points", 1000, 10_000_000, "in the large home"),
        ("--requests", 1, 500, "of one step's metrics, in a round"),
        ("--batches", 1, 20, "of 1,000 points, in a round"),
        ("--rounds", 1, 5, "runs of each measurement"),
    )

    command = commands.add_parser("ui", help="time the web UI's pages with many trials and long curves")
    add_counts(
        command,
        ("--trials", 10, 10_000, "of the large experiment"),
        ("--curves", 2, 50, "long ones, of which a chart shows up to 200"),
        ("--points", 1000, 100_000, "of each long curve"),
        ("--rounds", 1, 5, "openings of each page"),
    )

    command = commands.add_parser("search", help="time hone sweep against Optuna with the Trainer")
    command.add_argument(
        "--seeds", type=seeds, default=[1], metavar="1,2", help="one search each (default: 1)"
    )
    command.add_argument("--trials", type=at_least(1), default=16, help="(default: 16)")
    command.add_argument(
        "--steps", type=at_least(16), default=176, help="of a full trial; a multiple of 16 (default: 176)"
    )
    command.add_argument("--validation-rows", type=at_least(10), default=872, help="(default: all 872)")

    command = commands.add_parser("reporting", help="time a Python script's reports of metrics")
    command.add_argument(
        "--calls", type=at_least(100), default=10_000, help="of each kind, in a round (default: 10000)"
    )
    command.add_argument("--rounds", type=at_least(1), default=5, help="(default: 5)")

    command = commands.add_parser("accuracy", help="check the accuracy of Hone's default settings")
    add_selection(command, "--sets", accuracy.SETS)
    command.add_argument("--seeds", type=seeds, metavar="1,2", help="one run each (default: Hone's own seed)")

    if not argv or (argv[0].startswith("-") and argv[0] not in ("-h", "--help")):
        argv = ["speed", *argv]
    args = parser.parse_args(argv)
    if args.command == "speed" and args.chart and TRAINER not in args.contenders:
        parser.error(f"--chart needs the contender {TRAINER}, which the others are measured against")
    return args


def main(argv: list[str]) -> int:
    args = parse(argv)
    try:
        if args.command == "accuracy":
            return 0 if accuracy.run(args.sets, args.seeds) else 1
        if args.command == "prepare":
            prepare.run(args.rows, args.rounds)
        elif args.command == "predict":
            predict.run(args.rows, args.rounds, args.threads)
        elif args.command == "growth":
            growth.run(args.parts, args.rounds, args.steps, args.threads)
        elif args.command == "processes":
            processes.run(args.contenders, args.rounds, args.steps)
        elif args.command == "checkpoint":
            checkpoint.run(args.models, args.threads, args.spacing)
        elif args.command == "server":
            server.run(args.trials, args.points, args.requests, args.batches, args.rounds)
        elif args.command == "ui":
            ui.run(args.trials, args.curves, args.points, args.rounds)
        elif args.command == "search":
            search.run(args.seeds, args.trials, args.steps, args.validation_rows)
        elif args.command == "reporting":
            reporting.run(args.calls, args.rounds)
        else:
            speed.run(
                args.rows, args.contenders, args.rounds, args.steps, args.threads, args.json, args.chart
            )
        return 0
    except BenchError as error:
        print(f"bench: {error}", file=sys.stderr)
        return 2 if isinstance(error, SetupError) else 1
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
