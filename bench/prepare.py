"""Reading and tokenizing: `hone prepare` against `datasets`, and Hone again on ten times the rows.

Every run is a fresh process with an empty cache, on the same cores. Hone is timed from its start to its exit,
which includes its report; `datasets` as bench.prepare_peer says. An untimed run of each first shows that they
count the same tokens. A round then runs the contenders back to back, and the next starts with another. Ratios
are taken within a round.

A row joins the start of one real sentence to the end of another. So rows differ, but more rows bring no new
words, as they would in real text.
"""

import json
import os
import random
import re
import shlex
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from bench import corpora, environment, markdown, probes
from bench.environment import BenchError, in_turn, progress
from bench.results import spread
from bench.workloads import MINILM

MAX_LENGTH = 128
SEED = 0
SCALE = 10
POLL_SECONDS = 0.02

HONE = "hone"
THREADS = "datasets, tokenizer's threads"
PROCESSES = "datasets, num_proc"
CONTENDERS = [HONE, THREADS, PROCESSES]
LARGE = f"hone, {SCALE}x the rows"


@dataclass(frozen=True)
class Timing:
    seconds: float
    rows: int
    tokens: int
    peak_private_bytes: int | None = None
    duplicates: int = 0


def recombined(count: int) -> Iterator[corpora.Example]:
    """Labelled by where the first sentence is from. A larger count starts with the same rows."""
    sources = {
        "sst2": corpora.sst2_sentences("train"),
        "banking77": corpora.banking77(),
        "goemotions": corpora.goemotions(),
    }
    sentences = [(example.text.split(), name) for name, examples in sources.items() for example in examples]
    sentences = [(words, name) for words, name in sentences if len(words) >= 4]
    generator = random.Random(SEED)
    for _ in range(count):
        (first, label), (second, _) = generator.choices(sentences, k=2)
        start = first[: generator.randint(len(first) // 2, len(first))]
        end = second[generator.randint(0, len(second) // 2) :]
        yield corpora.Example(" ".join(start + end), label)


def private_bytes(pid: int) -> int:
    """Resident memory that no file backs. A process that has ended has none."""
    try:
        found = re.search(r"RssAnon:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    except (FileNotFoundError, ProcessLookupError):
        return 0
    return int(found[1]) * 1024 if found else 0


def execute(command: list[str], variables: dict[str, str], scratch: Path) -> tuple[Any, float, int]:
    """Returns the JSON that the command printed, its seconds, and the most private bytes seen."""
    output, log = scratch / "output.json", scratch / "log.txt"
    variables = os.environ | variables | {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1"}
    with output.open("wb") as stdout, log.open("wb") as stderr:
        start = time.perf_counter()
        process = subprocess.Popen(
            command, env=variables, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr
        )
    # A thread waits, so that the time is not rounded up to the next sample.
    waiter = threading.Thread(target=process.wait)
    waiter.start()
    peak = 0
    try:
        while waiter.is_alive():
            peak = max(peak, private_bytes(process.pid))
            waiter.join(POLL_SECONDS)
        seconds = time.perf_counter() - start
    except BaseException:
        process.kill()
        waiter.join()
        raise
    if process.returncode != 0:
        tail = "\n".join(log.read_text(errors="replace").splitlines()[-20:])
        raise BenchError(f"exit status {process.returncode} from {shlex.join(command)}\n{tail}")
    return json.loads(output.read_text()), seconds, peak


def time_hone(data: Path, cores: int, scratch: Path) -> Timing:
    keys = [f"model={MINILM}", f"data.max_length={MAX_LENGTH}", f"trainer.threads={cores}"]
    command = [environment.hone_binary(), "prepare", str(data), *keys, "--shard", "0/1", "--json"]
    report, seconds, peak = execute(command, {"HONE_CACHE": str(scratch / "cache")}, scratch)
    [split] = report["splits"]
    return Timing(seconds, split["tokenized"], split["tokens"], peak, split["duplicates"])


def time_datasets(data: Path, cores: int, scratch: Path, *, with_processes: bool) -> Timing:
    command = [sys.executable, "-m", "bench.prepare_peer", str(data), f"--model={MINILM}"]
    command += [f"--max-length={MAX_LENGTH}", f"--cache={scratch / 'cache'}"]
    command += [f"--processes={cores}"] if with_processes else []
    variables = {"TOKENIZERS_PARALLELISM": str(not with_processes).lower(), "RAYON_NUM_THREADS": str(cores)}
    return Timing(**execute(command, variables, scratch)[0])


def measure(name: str, data: Path, cores: int, rows: int, tokens: int | None = None) -> Timing:
    """The run must tokenize `rows` rows, and into `tokens` tokens if that is given."""
    with TemporaryDirectory(dir=data.parent) as scratch:
        if name in (HONE, LARGE):
            timing = time_hone(data, cores, Path(scratch))
        else:
            timing = time_datasets(data, cores, Path(scratch), with_processes=name == PROCESSES)
    if timing.rows != rows:
        raise BenchError(f"{name}: tokenized {timing.rows:,} rows of {rows:,}")
    if tokens is not None and timing.tokens != tokens:
        raise BenchError(f"{name}: counted {timing.tokens:,} tokens, but Hone's first run counted {tokens:,}")
    return timing


def report(timings: dict[str, list[Timing]]) -> str:
    def seconds(name: str) -> list[float]:
        return [timing.seconds for timing in timings[name]]

    def against_hone(name: str) -> str:
        return spread([other / own for other, own in zip(seconds(name), seconds(HONE), strict=True)], 2, "x")

    def cells(name: str) -> dict[str, str]:
        first = timings[name][0]
        peaks = [timing.peak_private_bytes / 2**20 for timing in timings[name] if timing.peak_private_bytes]
        return {
            "Contender": name,
            "Rows": f"{first.rows:,}",
            "Tokens": f"{first.tokens:,}",
            "Time": spread(seconds(name), 2, " s"),
            "Rows/s": f"{first.rows / median(seconds(name)):,.0f}",
            "Time over Hone's": "" if name == HONE else against_hone(name),
            "Peak private memory": spread(peaks, 0, " MiB") if peaks else "",
        }

    faster = min(THREADS, PROCESSES, key=lambda name: median(seconds(name)))
    repeated = " and ".join(f"{timings[n][0].duplicates / timings[n][0].rows:.2%}" for n in (HONE, LARGE))
    return (
        f"{markdown.table([cells(name) for name in timings])}\n\n"
        f"- Hone's speed-up over the faster peer ({faster}): {against_hone(faster)}.\n"
        f"- Rounds: {len(timings[HONE])}; cells are medians (min-max). "
        f"Private memory is RssAnon, sampled every {POLL_SECONDS * 1000:.0f} ms.\n"
        f"- The tokenizer of {MINILM}, cutting at {MAX_LENGTH} tokens. Repeated rows: {repeated}."
    )


def run(rows: int, rounds: int) -> None:
    cores = environment.usable_cores()
    versions = environment.versions(with_hone=True, packages=("datasets", "transformers", "tokenizers"))
    progress("Getting the tokenizer and writing the rows")
    probes.in_subprocess(probes.fetch, [MINILM], with_weights=False)
    timings: dict[str, list[Timing]] = {name: [] for name in [*CONTENDERS, LARGE]}

    with TemporaryDirectory(prefix="hone-bench-") as folder:
        data = corpora.write_csv(Path(folder, "rows.csv"), recombined(rows))
        tokens = measure(HONE, data, cores, rows).tokens
        measure(THREADS, data, cores, rows, tokens)
        progress(f"Hone and datasets both count {tokens:,} tokens")
        large = corpora.write_csv(Path(folder, "large.csv"), recombined(SCALE * rows))
        for number in range(rounds):
            for name in [*in_turn(CONTENDERS, number + 1), LARGE]:
                os.sync()  # or this run would share the machine with the last one's writes
                if name == LARGE:
                    timing = measure(name, large, cores, SCALE * rows)
                else:
                    timing = measure(name, data, cores, rows, tokens)
                timings[name].append(timing)
                progress(f"round {number + 1}, {name}: {timing.seconds:.2f} s")

    print(report(timings))
    print(environment.footnote(versions, cores=cores))
