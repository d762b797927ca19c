"""Training speed: Hone against the Hugging Face Trainer, as it comes and tuned, and a bare PyTorch loop.

On each row, every contender trains for one epoch of the same subset (bench.subset) with the same model, batch
size, length, threads, dropout and optimizer settings. Machines drift, so a round takes each row in turn: it
runs the contenders back to back, each as a fresh process (bench.measure), and measures the matrix product
that sets the limit (bench.limit) first and just before Hone. The next round has another seed and starts with
another contender.

Start-up covers loading the program and the model, and tokenizing the subset. One more run of Hone, with its
statistics on, gives the share of a step that is spent outside the linear layers' products.
"""

import json
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from bench import chart, corpora, environment, probes, results, subset
from bench.contenders import HONE, PEERS, TRAINER, command
from bench.environment import BenchError, in_turn, progress
from bench.measure import execute, measure
from bench.tasks import real_tokens
from bench.workloads import WORKLOADS, Workload

SUBSET_SEED = 0


def prepare(name: str, workload: Workload, survey: probes.Survey, data: Path) -> results.Row:
    """Writes the row's subset to `data`."""
    chosen = subset.choose(workload, survey, SUBSET_SEED)
    corpora.write_records(data, (survey.records[index] for index in chosen.indices))
    tokens = real_tokens([survey.lengths[index] for index in chosen.indices])
    return results.Row(
        name=name,
        steps=workload.steps,
        warmup_steps=workload.warmup_steps,
        tokens=tokens,
        flops_per_token=sum(survey.needed_flops[index] for index in chosen.indices) / tokens,
        target=workload.target,
        least_share=workload.least_share,
        full_run_padding=dict.fromkeys(PEERS, chosen.grouped_padding) | {TRAINER: chosen.random_padding},
    )


def share_outside_products(workload: Workload, data: Path, threads: int) -> float:
    with TemporaryDirectory(dir=data.parent) as scratch:
        metrics = Path(scratch, "run", "metrics.jsonl")
        arguments = command(HONE, workload, data, metrics.parent, threads, seed=1)
        execute([*arguments, "logging.stats_every=1"], metrics, Path(scratch), processes=1)
        steps = [record for record in corpora.read_records(metrics) if "product_seconds" in record]
    timed = steps[workload.warmup_steps :]
    phases = ("data", "forward", "backward", "exchange", "update")
    whole: float = sum(step[f"{phase}_seconds"] for step in timed for phase in phases)
    products: float = sum(step["product_seconds"] for step in timed)
    return 1 - products / whole


def run_round(row: results.Row, workload: Workload, data: Path, contenders: list[str], threads: int) -> None:
    number = len(row.rounds) + 1
    rates: list[float] = []
    runs = {}
    for contender in in_turn(contenders, number):
        label = f"round {number}, {row.name}, {contender}"
        if not rates or contender == HONE:
            rates.append(probes.in_subprocess(probes.matmul_flops_per_second, threads))
        with TemporaryDirectory(dir=data.parent) as scratch:
            output = Path(scratch, "run")
            arguments = command(contender, workload, data, output, threads, seed=number)
            try:
                runs[contender] = measure(
                    arguments, output, steps=row.steps, warmup_steps=row.warmup_steps, tokens=row.tokens
                )
            except BenchError as error:
                raise BenchError(f"{label}: {error}") from None
        progress(f"{label}: {runs[contender].tokens_per_second:,.0f} tokens/s")
    row.rounds.append(results.Round(max(rates), runs))


def run(
    names: list[str],
    contenders: list[str],
    rounds: int,
    steps: int | None,
    threads: int,
    json_file: Path | None,
    chart_file: Path | None,
) -> None:
    cpu = environment.cpu_model()
    versions = environment.versions(with_hone=HONE in contenders)
    workloads = [replace(WORKLOADS[name], steps=steps or WORKLOADS[name].steps) for name in names]
    progress("Getting the models and choosing the data")
    surveys = probes.in_subprocess(probes.survey, workloads, SUBSET_SEED)

    with TemporaryDirectory(prefix="hone-bench-") as folder:
        files = [Path(folder, f"{name}.jsonl") for name in names]
        rows = list(map(prepare, names, workloads, surveys, files))
        for _ in range(rounds):
            for row, workload, data in zip(rows, workloads, files, strict=True):
                run_round(row, workload, data, contenders, threads)
        if HONE in contenders:
            for row, workload, data in zip(rows, workloads, files, strict=True):
                row.outside_products = share_outside_products(workload, data, threads)

    print(results.report(rows, contenders))
    print(environment.footnote(versions, threads=threads))
    if chart_file:
        chart_file.write_text(chart.draw(rows, contenders))
    if json_file:
        everything = {"cpu": cpu, "threads": threads, "versions": versions, "rows": list(map(asdict, rows))}
        json_file.write_text(json.dumps(everything, indent=2) + "\n")
