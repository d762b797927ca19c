"""Scaling: two processes of Hone against one, and against the Hugging Face Trainer under DDP.

Every process has one thread and 32 examples a step. Every contender trains for one epoch of the same subset
(bench.subset), so a single process takes twice the steps, and twice as many of them are warm-up. As in
bench.speed, a round runs the contenders back to back, the next one has another seed and starts with another
contender, and ratios are taken within a round.
"""

import sys
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from bench import contenders, corpora, environment, markdown, probes, subset
from bench.contenders import HONE, TRAINER
from bench.environment import BenchError, SetupError, in_turn, progress
from bench.measure import Measurement, measure
from bench.results import spread
from bench.speed import SUBSET_SEED
from bench.tasks import real_tokens
from bench.workloads import WORKLOADS, Workload

WORKLOAD = WORKLOADS["minilm-sst2"]
PROCESSES = 2


@dataclass(frozen=True)
class Contender:
    program: str
    processes: int
    keys: tuple[str, ...] = ()


ONE, TWO, DDP = "hone-1", "hone-2", "trainer-ddp"
CONTENDERS = {
    ONE: Contender(HONE, 1),
    TWO: Contender(HONE, PROCESSES),
    "hone-2-sharded": Contender(HONE, PROCESSES, ("trainer.shard_optimizer=true",)),
    "hone-2-bf16": Contender(HONE, PROCESSES, ("trainer.exchange_precision=bf16",)),
    DDP: Contender(TRAINER, PROCESSES),
}
TARGETS = {ONE: 1.6, DDP: 2.5}  # the least speed of TWO, as a multiple of each

type Round = dict[str, Measurement]  # by contender


def command(contender: Contender, workload: Workload, data: Path, output: Path, seed: int) -> list[str]:
    """`workload` has the batch size of one process."""
    if contender.program == HONE:
        whole = replace(workload, batch_size=workload.batch_size * contender.processes)
        single = contenders.command(HONE, whole, data, output, threads=1, seed=seed)
        return [*single, f"trainer.processes={contender.processes}", *contender.keys]
    _python, *peer = contenders.command(TRAINER, workload, data, output, threads=1, seed=seed)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    return [*torchrun, f"--nproc-per-node={contender.processes}", *peer]


def write_subset(batches: int, data: Path) -> int:
    """Returns its real tokens."""
    workload = replace(WORKLOAD, steps=batches)
    [survey] = probes.in_subprocess(probes.survey, [workload], SUBSET_SEED)
    indices = subset.choose(workload, survey, SUBSET_SEED).indices
    corpora.write_records(data, (survey.records[index] for index in indices))
    return real_tokens([survey.lengths[index] for index in indices])


def run_round(number: int, names: list[str], workload: Workload, data: Path, tokens: int) -> Round:
    """`workload` has the steps of PROCESSES processes."""
    runs = {}
    for name in in_turn(names, number):
        contender, label = CONTENDERS[name], f"round {number}, {name}"
        turns = PROCESSES // contender.processes
        own = replace(workload, steps=workload.steps * turns)
        with TemporaryDirectory(dir=data.parent) as scratch:
            output = Path(scratch, "run")
            try:
                runs[name] = measure(
                    command(contender, own, data, output, seed=number),
                    output,
                    steps=own.steps,
                    warmup_steps=workload.warmup_steps * turns,
                    tokens=tokens,
                    processes=contender.processes,
                )
            except BenchError as error:
                raise BenchError(f"{label}: {error}") from None
        progress(f"{label}: {runs[name].tokens_per_second:,.0f} tokens/s")
    return runs


def ratios(rounds: list[Round], name: str, other: str) -> list[float]:
    return [runs[name].tokens_per_second / runs[other].tokens_per_second for runs in rounds]


def verdict(rounds: list[Round]) -> str:
    targets = {other: target for other, target in TARGETS.items() if other in rounds[0]}
    return ", ".join(
        f"{'met' if median(ratios(rounds, TWO, other)) >= target else 'MISSED'}: {target:g}x {other}"
        for other, target in targets.items()
    )


def cells(rounds: list[Round], name: str) -> dict[str, str]:
    def against(other: str) -> str:
        return spread(ratios(rounds, name, other), 2, "x") if other != name and other in rounds[0] else ""

    runs = [each[name] for each in rounds]
    peaks = map(median, zip(*(run.rank_peak_bytes for run in runs), strict=True))
    return {
        "Contender": name,
        "Tokens/s": spread([run.tokens_per_second for run in runs], 0, ""),
        f"Against {ONE}": against(ONE),
        f"Against {DDP}": against(DDP),
        "Peak memory by rank": " + ".join(f"{peak / 2**20:,.0f}" for peak in peaks) + " MiB",
        "First step": f"{median(run.first_step_seconds for run in runs):.1f} s",
        "Targets": verdict(rounds) if name == TWO else "",
    }


def run(names: list[str], rounds: int, steps: int) -> None:
    if environment.usable_cores() < PROCESSES:
        raise SetupError(f"this benchmark needs {PROCESSES} cores, but has {environment.usable_cores()}.")
    versions = environment.versions(with_hone=any(CONTENDERS[name].program == HONE for name in names))
    workload = replace(WORKLOAD, steps=steps)
    progress("Getting the model and choosing the data")
    with TemporaryDirectory(prefix="hone-bench-") as folder:
        data = Path(folder, "sst2.jsonl")
        tokens = write_subset(steps * PROCESSES, data)
        done = [run_round(number, names, workload, data, tokens) for number in range(1, rounds + 1)]

    timed = steps - workload.warmup_steps
    print(
        f"{markdown.table([cells(done, name) for name in names])}\n\n"
        f"- MiniLM on SST-2; each process has one thread and {workload.batch_size} examples a step.\n"
        f"- Rounds: {rounds}; cells are medians (min-max). "
        f"Timed steps: {timed}, or {timed * PROCESSES} of one process.\n"
        "- Tokens/s counts the real tokens of all processes. Memory leaves out the launcher.\n"
        f"{environment.footnote(versions)}"
    )
