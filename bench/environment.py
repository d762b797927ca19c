"""What the benchmarks take from their surroundings, and the errors they report."""

import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path


class BenchError(Exception):
    """A run or a check failed. Printed as one message."""


class SetupError(BenchError):
    """Something that the benchmark needs is missing."""


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def hone_binary() -> str:
    name = os.environ.get("HONE_BIN")
    if not name:
        raise SetupError("HONE_BIN is not set. Use ./dev bench, or set it to the hone executable.")
    path = shutil.which(name)
    if path is None:
        raise SetupError(f"HONE_BIN is {name}, which is not an executable. Build it with ./dev build.")
    return path


def data_file(name: str) -> Path:
    folder = os.environ.get("HONE_TEST_DATA")
    if not folder:
        raise SetupError(
            "HONE_TEST_DATA is not set. Set it to the folder of public data sets, such as sst2/."
        )
    path = Path(folder, name)
    if not path.is_file():
        raise SetupError(f"{path} does not exist. Set HONE_TEST_DATA to a folder that holds {name}.")
    return path


def usable_cores() -> int:
    return len(os.sched_getaffinity(0))


def cpu_model() -> str:
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.machine()


def processor_has(flag: str) -> bool:
    return flag in Path("/proc/cpuinfo").read_text().split()


def in_turn[T](contenders: list[T], round_number: int) -> list[T]:
    """Each round, counted from 1, starts with another."""
    first = (round_number - 1) % len(contenders)
    return contenders[first:] + contenders[:first]


def versions(
    with_hone: bool, packages: Iterable[str] = ("transformers", "accelerate", "torch")
) -> dict[str, str]:
    found = {}
    if with_hone:
        printed = subprocess.run([hone_binary(), "--version"], capture_output=True, text=True).stdout
        found["hone"] = printed.partition("\n")[0].removeprefix("hone").strip() or "(unknown version)"
    for package in packages:
        try:
            found[package] = metadata.version(package)
        except metadata.PackageNotFoundError:
            raise SetupError(f"{package} is not installed for {sys.executable}. Use ./dev bench.") from None
    return found | {"python": platform.python_version()}


def footnote(found: dict[str, str], **counts: int) -> str:
    """The machine, counts such as `threads=2`, and the versions."""
    layout = [f"{name}: {count}" for name, count in counts.items()]
    return f"- {'; '.join([cpu_model(), *layout, ', '.join(map(' '.join, found.items()))])}."
