"""Whether time per token stays flat as the data grows, and memory as a run goes on. MiniLM, on SST-2."""

from dataclasses import replace
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory

from bench import contenders, corpora, environment, markdown, probes
from bench.contenders import HONE
from bench.environment import in_turn, progress
from bench.measure import execute, measure
from bench.results import spread
from bench.workloads import WORKLOADS

WORKLOAD = WORKLOADS["minilm-sst2"]
MOST_CHANGE = 0.1
MARKS = 10  # a long run's epochs, each with a validation and a checkpoint

type Size = tuple[int, int]  # rows and steps

CASES: dict[str, tuple[Size, Size]] = {
    "A whole epoch": ((512, 16), (5120, 160)),
    "The first steps of a large file": ((60_000, 22), (600_000, 22)),
}


def write_rows(rows: int, folder: Path) -> Path:
    path = folder / f"{rows}.csv"
    return (
        path if path.exists() else corpora.write_csv(path, Random(0).choices(corpora.sst2_phrases(), k=rows))
    )


def seconds_per_token(size: Size, folder: Path, threads: int, seed: int) -> float:
    rows, steps = size
    with TemporaryDirectory(dir=folder) as scratch:
        output = Path(scratch, "run")
        workload = replace(WORKLOAD, steps=steps)
        command = contenders.command(HONE, workload, write_rows(rows, folder), output, threads, seed)
        speed = measure(command, output, steps=steps, warmup_steps=2, tokens=None).tokens_per_second
    progress(f"round {seed}, {rows:,} rows: {speed:,.0f} tokens/s")
    return 1 / speed


def time_table(folder: Path, rounds: int, threads: int) -> str:
    table = []
    for case, (small, large) in CASES.items():
        ratios = []
        for number in range(1, rounds + 1):
            times = {
                size: seconds_per_token(size, folder, threads, number)
                for size in in_turn([small, large], number)
            }
            ratios.append(times[large] / times[small])
        table.append(
            {
                "Case": case,
                "Rows": f"{small[0]:,} and {large[0]:,}",
                "Time per token, large over small": spread(ratios, 2, "x"),
                "Target": "met" if abs(median(ratios) - 1) <= MOST_CHANGE else "MISSED",
            }
        )
    return markdown.table(table)


def memory_table(folder: Path, steps: int, threads: int) -> str:
    """One example a step, so that the run is short."""
    every = steps // MARKS
    metrics = folder / "run/metrics.jsonl"
    workload = replace(WORKLOAD, batch_size=1, steps=steps)
    command = contenders.command(HONE, workload, write_rows(every, folder), metrics.parent, threads, seed=1)
    keys = [f"{key}={every}" for key in ("logging.stats_every", "checkpoint.every", "trainer.eval_every")]
    progress(f"{steps:,} steps")
    execute([*command, *keys, f"data.validation={write_rows(100, folder)}"], metrics, folder, processes=1)
    marks = [record for record in corpora.read_records(metrics) if "memory_bytes" in record]
    row = {f"{mark['step']:,}": f"{mark['memory_bytes'] / 2**20:,.0f}" for mark in marks}
    return markdown.table([{"Step": "Resident MiB"} | row])


def run(parts: list[str], rounds: int, steps: int, threads: int) -> None:
    versions = environment.versions(with_hone=True, packages=[])
    probes.in_subprocess(probes.fetch, [WORKLOAD.model])
    with TemporaryDirectory(prefix="hone-bench-") as folder:
        if "time" in parts:
            print(time_table(Path(folder), rounds, threads), end="\n\n")
        if "memory" in parts:
            print(memory_table(Path(folder), steps, threads), end="\n\n")
    print(environment.footnote(versions, threads=threads))
