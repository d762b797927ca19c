"""Runs any contender as a fresh process, checks its records, and only then takes figures from them."""

import math
import os
import shlex
import signal
import subprocess
import time
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from bench.corpora import read_records
from bench.environment import BenchError

POLL_SECONDS = 0.01
MEMORY_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Step:
    step: int
    loss: float
    tokens: int
    padded_tokens: int
    seconds: float  # from the start of the first step to the end of this one
    compiled: bool  # it included compiling, and is not timed


@dataclass(frozen=True)
class Measurement:
    tokens_per_second: float  # real tokens, after warm-up
    padding: float  # tokens computed for each real one, after warm-up
    peak_bytes: int  # of the largest process
    rank_peak_bytes: list[int]
    first_step_seconds: float  # from the start of the process until the first record appears
    steps: list[Step]

    @property
    def start_up_seconds(self) -> float:
        """Until the first step begins."""
        return self.first_step_seconds - self.steps[0].seconds


def has_record(path: Path) -> bool:
    return path.exists() and b"\n" in path.read_bytes()


def has_ended(pid: int) -> bool:
    # WNOWAIT leaves an ended child for wait4, which has its resource usage.
    return os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None


def peaks_of_children(pid: int) -> dict[int, int]:
    """The peak resident bytes so far of each child that is running."""
    peaks = {}
    with suppress(FileNotFoundError, ProcessLookupError):
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                for line in Path(f"/proc/{child}/status").read_text().splitlines():
                    if line.startswith("VmHWM:"):
                        peaks[int(child)] = int(line.split()[1]) * 1024
    return peaks


def watch_ranks(launcher: int) -> list[int]:
    """Waits for a launcher to end. Returns its children's peak resident bytes, in the order of starting.

    They are read from /proc, since wait4 gives only the largest.
    """
    peaks: dict[int, int] = {}
    while not has_ended(launcher):
        peaks |= peaks_of_children(launcher)
        time.sleep(MEMORY_POLL_SECONDS)
    return list(peaks.values())


def execute(
    command: list[str], metrics: Path, scratch: Path, processes: int, stdout: Path | None = None
) -> tuple[float, list[int]]:
    """Returns the seconds until the first record, and the peak resident bytes of each rank."""
    # Offline, on the CPU, and with no tokens cached by an earlier round.
    overrides = {"HF_HUB_OFFLINE": "1", "CUDA_VISIBLE_DEVICES": "", "HONE_CACHE": str(scratch / "cache")}
    log = scratch / "log.txt"
    with log.open("wb") as file, stdout.open("wb") if stdout else nullcontext(file) as printed:
        start = time.perf_counter()
        process = subprocess.Popen(
            command, env=os.environ | overrides, stdin=subprocess.DEVNULL, stdout=printed, stderr=file
        )
    try:
        while not has_record(metrics) and not has_ended(process.pid):
            time.sleep(POLL_SECONDS)
        first_step_seconds = time.perf_counter() - start
        peaks = watch_ranks(process.pid) if processes > 1 else []
        _, status, usage = os.wait4(process.pid, 0)
    except BaseException:
        # A killed torchrun would leave its workers running.
        process.send_signal(signal.SIGTERM if processes > 1 else signal.SIGKILL)
        process.wait()
        raise
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        tail = "\n".join(log.read_text(errors="replace").splitlines()[-20:])
        raise BenchError(f"exit status {process.returncode} from {shlex.join(command)}\n{tail}")
    if processes == 1:
        return first_step_seconds, [usage.ru_maxrss * 1024]
    if len(peaks) != processes:
        raise BenchError(f"expected {processes} ranks, but saw {len(peaks)} under {shlex.join(command)}")
    return first_step_seconds, peaks


def read_steps(metrics: Path) -> list[Step]:
    try:
        records = read_records(metrics)
        return [
            Step(
                step=record["step"],
                loss=float(record["train_loss"]),  # Hone writes non-finite numbers as strings
                tokens=record["tokens"],
                padded_tokens=record.get("padded_tokens") or record["tokens"],
                seconds=record["seconds"],
                compiled=record.get("compiled", False),
            )
            for record in records
            if "tokens" in record
        ]
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise BenchError(f"cannot read {metrics.name}: {error!r}") from None


def check(steps: list[Step], expected_steps: int, expected_tokens: int | None) -> None:
    numbers = [step.step for step in steps]
    if numbers != list(range(1, expected_steps + 1)):
        raise BenchError(f"expected a record for each of {expected_steps} steps, but got steps {numbers}")
    for step in steps:
        if not math.isfinite(step.loss):
            raise BenchError(f"the loss of step {step.step} is {step.loss}")
    tokens = sum(step.tokens for step in steps)
    if expected_tokens not in (None, tokens):
        raise BenchError(f"trained on {tokens} tokens, but the data of every contender has {expected_tokens}")


def measure(
    command: list[str], output: Path, *, steps: int, warmup_steps: int, tokens: int | None, processes: int = 1
) -> Measurement:
    """`command` must train `steps` steps on `tokens` tokens into `output`. Its parent is scratch space."""
    metrics = output / "metrics.jsonl"
    first_step_seconds, peaks = execute(command, metrics, output.parent, processes)
    records = read_steps(metrics)
    check(records, steps, tokens)
    timed = [(before, step) for before, step in pairwise(records[warmup_steps - 1 :]) if not step.compiled]
    if not timed:
        raise BenchError("every step included compiling. Raise --steps.")
    timed_tokens = sum(step.tokens for _, step in timed)
    return Measurement(
        tokens_per_second=timed_tokens / sum(step.seconds - before.seconds for before, step in timed),
        padding=sum(step.padded_tokens for _, step in timed) / timed_tokens,
        peak_bytes=max(peaks),
        rank_peak_bytes=peaks,
        first_step_seconds=first_step_seconds,
        steps=records,
    )
