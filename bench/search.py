"""A whole search: `hone sweep` against Optuna with the Hugging Face Trainer (bench.search_peer).

Both run the search of bench.search_plan over MiniLM, on the same cores. A full trial is one epoch of the same
SST-2 phrases, and is validated on the development set. Each search is a fresh process with no cached tokens,
timed from its start to its exit. Its trials must have kept to the rungs, and transformers must get the best
accuracy again from the model that it kept. A seed runs the two back to back, and the next starts with the
other. Ratios are taken within a seed.

The two draw different trials, so luck gives one more steps to train. Hence also the time for each step.
"""

import json
import math
import os
import random
import shlex
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from bench import corpora, environment, markdown, probes
from bench.environment import BenchError, SetupError, progress
from bench.results import spread
from bench.search_plan import BATCH_SIZE, DIVISOR, MAX_LENGTH, RATE_EXPONENTS, RUNGS, SHORTEST, UNIFORM, rungs
from bench.workloads import MINILM

HONE, PEER = "hone sweep", "Optuna with the Trainer"
METRIC = "validation_accuracy"
SUBSET_SEED = 0
TARGET = 3


@dataclass(frozen=True)
class Budget:
    train: Path
    validation: Path
    validation_rows: int
    trials: int
    steps: int


@dataclass(frozen=True)
class Outcome:
    seconds: float
    accuracy: float
    model: Path
    validations: list[list[int]]  # the steps at which each trial had one that counted

    @property
    def steps(self) -> int:
        return sum(own[-1] for own in self.validations)


def development_set() -> list[corpora.Example]:
    """GLUE's 872 sentences."""
    with environment.data_file("sst2/dev.tsv").open(encoding="utf-8") as file:
        return [corpora.Example(*map(str.strip, line.split("\t"))) for line in file][1:]


def fetch_model() -> None:
    """So that contenders can run offline. Call it through `probes.in_subprocess`."""
    from huggingface_hub import hf_hub_download

    probes.fetch([MINILM], with_weights=False)
    try:
        hf_hub_download(MINILM, "model.safetensors")
    except OSError as error:
        raise SetupError(f"cannot get {MINILM}: {error}") from None


def score(folder: Path, data: Path) -> float:
    """The accuracy of a saved model. Call it through `probes.in_subprocess`."""
    import torch
    import transformers

    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    examples, right = corpora.read_csv(data), 0
    with torch.inference_mode():
        for text, label in examples:
            logits = model(
                **tokenizer(text, truncation=True, max_length=MAX_LENGTH, return_tensors="pt")
            ).logits
            right += int(logits.argmax()) == int(label)
    return right / len(examples)


def execute(command: list[str], scratch: Path) -> tuple[str, float]:
    """Returns what the command printed, and its seconds."""
    variables = os.environ | {"HF_HUB_OFFLINE": "1", "HONE_CACHE": str(scratch / "cache")}
    os.sync()  # or this search would share the machine with the last one's writes
    start = time.perf_counter()
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, env=variables, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, text=True, process_group=0
    ) as process:
        try:
            printed, log = process.communicate()
        except BaseException:
            process.terminate()  # a sweep then stops its trials, which would outlive a kill
            process.communicate()
            raise
    seconds = time.perf_counter() - start
    if process.returncode != 0:
        tail = "\n".join(log.splitlines()[-20:])
        raise BenchError(f"exit status {process.returncode} from {shlex.join(command)}\n{tail}")
    return printed, seconds


def search_with_hone(budget: Budget, seed: int, scratch: Path) -> Outcome:
    low, high = RATE_EXPONENTS
    experiment = {
        "model": MINILM,
        "seed": seed,
        "data": {
            "train": str(budget.train),
            "validation": str(budget.validation),
            "batch_size": BATCH_SIZE,
            "max_length": MAX_LENGTH,
        },
        "trainer": {"max_steps": budget.steps, "device": "cpu"},
        "hyperparameters": {"learning_rate": {"type": "log", "base": 10, "minval": low, "maxval": high}}
        | {
            name: {"type": "double", "minval": least, "maxval": most}
            for name, (least, most) in UNIFORM.items()
        },
        "searcher": {
            "name": "async_halving",
            "metric": METRIC,
            "max_trials": budget.trials,
            "num_rungs": RUNGS,
            "divisor": DIVISOR,
        },
    }
    file = scratch / "search.yaml"
    file.write_text(json.dumps(experiment))
    command = [environment.hone_binary(), "sweep", str(file), f"output={scratch / 'output'}", "--json"]
    printed, seconds = execute(command, scratch)
    result = json.loads(printed)
    validations = []
    for trial in result["trials"]:
        if trial["state"] not in ("completed", "stopped") or trial["restarts"]:
            raise BenchError(f"a trial did not run cleanly: {trial}")
        records = corpora.read_records(Path(trial["run"], "metrics.jsonl"))
        validations.append(
            [own["step"] for own in records if METRIC in own and own["step"] <= trial["steps"]]
        )
    if result["model"] is None:
        raise BenchError("it kept no model")
    return Outcome(seconds, result["best"]["metric"], Path(result["model"]), validations)


def search_with_peer(budget: Budget, seed: int, scratch: Path) -> Outcome:
    command = [sys.executable, "-m", "bench.search_peer", f"--output={scratch}", f"--seed={seed}"]
    command += [f"--train={budget.train}", f"--validation={budget.validation}", f"--trials={budget.trials}"]
    command += [f"--steps={budget.steps}", f"--threads={environment.usable_cores()}"]
    _, seconds = execute(command, scratch)
    return Outcome(seconds, model=scratch / "best", **json.loads((scratch / "result.json").read_text()))


CONTENDERS = {HONE: search_with_hone, PEER: search_with_peer}


def check(outcome: Outcome, budget: Budget) -> None:
    planned, found = rungs(budget.steps), outcome.validations
    if len(found) != budget.trials:
        raise BenchError(f"it ran {len(found)} trials of {budget.trials}")
    if planned not in found or any(not own or own != planned[: len(own)] for own in found):
        raise BenchError(f"the rungs are at {planned}, but its trials validated at {found}")
    again = probes.in_subprocess(score, outcome.model, budget.validation)
    if abs(again - outcome.accuracy) * budget.validation_rows > 1.5:  # rounding may turn one row
        raise BenchError(f"it reported an accuracy of {outcome.accuracy:.4f}, but its model has {again:.4f}")


def measure(name: str, budget: Budget, seed: int) -> Outcome:
    label = f"seed {seed}, {name}"
    with TemporaryDirectory(dir=budget.train.parent) as scratch:
        try:
            outcome = CONTENDERS[name](budget, seed, Path(scratch))
            check(outcome, budget)
        except BenchError as error:
            raise BenchError(f"{label}: {error}") from None
    progress(f"{label}: {outcome.seconds:.1f} s, {outcome.steps:,} steps, accuracy {outcome.accuracy:.4f}")
    return outcome


def cells(name: str, outcomes: list[Outcome]) -> dict[str, str]:
    return {
        "Contender": name,
        "Time": spread([own.seconds for own in outcomes], 1, " s"),
        "Steps trained": spread([own.steps for own in outcomes], 0, ""),
        "Validations": spread([sum(map(len, own.validations)) for own in outcomes], 0, ""),
        "Time a step": spread([1000 * own.seconds / own.steps for own in outcomes], 0, " ms"),
        "Best accuracy": spread([own.accuracy for own in outcomes], 4, ""),
    }


def comparison(outcomes: dict[str, list[Outcome]], validation_rows: int) -> list[dict[str, str]]:
    def by_seed(compare: Callable[[Outcome, Outcome], float]) -> list[float]:
        return list(map(compare, outcomes[HONE], outcomes[PEER]))

    def row(measured: str, result: str, is_met: bool, target: str) -> dict[str, str]:
        verdict = f"{'met' if is_met else 'MISSED'}: {target}"
        return {"Hone against the peer": measured, "Result": result, "Target": verdict}

    whole = by_seed(lambda own, peer: peer.seconds / own.seconds)
    each = by_seed(lambda own, peer: peer.seconds / peer.steps / (own.seconds / own.steps))
    gains = by_seed(lambda own, peer: own.accuracy - peer.accuracy)
    level = median(peer.accuracy for peer in outcomes[PEER])
    error = math.sqrt(level * (1 - level) / validation_rows)
    return [
        row("Speed of the search", spread(whole, 2, "x"), median(whole) >= TARGET, f"{TARGET}x"),
        row("Speed by steps trained", spread(each, 2, "x"), median(each) >= TARGET, f"{TARGET}x"),
        row(
            "Gain in best accuracy, by seed",
            ", ".join(f"{gain:+.4f}" for gain in gains),
            median(gains) >= -error,
            f"at most one standard error ({error:.4f}) below",
        ),
    ]


def run(seeds: list[int], trials: int, steps: int, validation_rows: int) -> None:
    phrases, sentences = corpora.sst2_phrases(), development_set()[:validation_rows]
    if steps % SHORTEST or steps * BATCH_SIZE > len(phrases):
        raise SetupError(
            f"--steps must be a multiple of {SHORTEST}, and at most {len(phrases) // BATCH_SIZE}."
        )
    versions = environment.versions(
        with_hone=True, packages=("optuna", "transformers", "accelerate", "torch")
    )
    progress("Getting the model and choosing the data")
    probes.in_subprocess(fetch_model)
    outcomes: dict[str, list[Outcome]] = {name: [] for name in CONTENDERS}

    with TemporaryDirectory(prefix="hone-bench-") as folder:
        chosen = random.Random(SUBSET_SEED).sample(phrases, steps * BATCH_SIZE)
        train = corpora.write_csv(Path(folder, "train.csv"), chosen)
        validation = corpora.write_csv(Path(folder, "validation.csv"), sentences)
        budget = Budget(train, validation, len(sentences), trials, steps)
        for number, seed in enumerate(seeds):
            for name in (PEER, HONE) if number % 2 else (HONE, PEER):
                outcomes[name].append(measure(name, budget, seed))

    print(
        f"{markdown.table([cells(name, own) for name, own in outcomes.items()])}\n\n"
        f"{markdown.table(comparison(outcomes, len(sentences)))}\n\n"
        f"- {trials} trials of MiniLM on {len(chosen):,} SST-2 phrases, {BATCH_SIZE} a step, "
        f"with rungs at steps {', '.join(map(str, rungs(steps)))}. Validation: {len(sentences)} sentences.\n"
        "- Time a step is the whole time over the steps trained. A trial's steps count up to its last rung.\n"
        "- Hone saves checkpoints as it does by default; the peer saves only its best model.\n"
        f"- Seeds: {', '.join(map(str, seeds))}; cells are medians (min-max).\n"
        f"{environment.footnote(versions, cores=environment.usable_cores())}"
    )
