"""`hone predict` over a file against ONNX Runtime in fp32, on batches sorted by length.

Both run one fine-tuned classifier, as fresh processes with the same threads, and are timed from start to end:
loading, reading, tokenizing and printing included. Hone gets the rows in file order. Before a time counts,
every score must agree with Hone's.
"""

import sys
import time
import warnings
from collections import Counter
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from bench import contenders, corpora, environment, markdown, probes
from bench.contenders import HONE
from bench.environment import BenchError, hone_binary, in_turn, progress
from bench.measure import execute
from bench.results import spread
from bench.workloads import WORKLOADS, Workload

ROWS = {"minilm-banking77": 3000, "distilbert-sst2": 1200, "minilm-imdb": 256}  # texts of each
GRAPHS = {"onnx": "plain.onnx", "onnx-fused": "fused.onnx"}
MOST_DIFFERENCE = 1e-4


def export(model: Path) -> None:
    """Writes the graph as exported, and with ONNX Runtime's fused attention, norms and GELU."""
    import torch
    from onnxruntime.transformers.optimizer import optimize_model
    from transformers import AutoModelForSequenceClassification

    network = AutoModelForSequenceClassification.from_pretrained(model, attn_implementation="eager").eval()
    warnings.simplefilter("ignore")  # of tracing; the scores are compared instead
    mask = torch.tensor([[1, 1, 1], [1, 1, 0]])
    inputs = {"input_ids": mask * 200, "attention_mask": mask}
    plain, fused = (str(model / name) for name in GRAPHS.values())
    axes = {name: {0: "rows", 1: "tokens"} for name in inputs}
    torch.onnx.export(
        network, (), plain, kwargs=inputs, input_names=[*inputs], dynamic_axes=axes, dynamo=False
    )
    sizes = network.config.num_attention_heads, network.config.hidden_size
    optimized = optimize_model(plain, "bert", *sizes, opt_level=0)
    progress(f"fused: {dict(+Counter(optimized.get_fused_operator_statistics()))}")
    optimized.save_model_to_file(fused)


def prepare(name: str, folder: Path, threads: int) -> None:
    """Writes texts.jsonl, and a model that has been trained a little."""
    records = WORKLOADS[name].corpus()
    sample = records[:: len(records) // ROWS[name]][: ROWS[name]]
    corpora.write_records(folder / "texts.jsonl", sample)
    train = contenders.command(HONE, WORKLOADS[name], folder / "texts.jsonl", folder / "run", threads, seed=1)
    execute([*train, "trainer.max_steps=1"], folder / "run/metrics.jsonl", folder, processes=1)
    probes.in_subprocess(export, folder / "run/model")


def command(contender: str, workload: Workload, folder: Path, threads: int) -> list[str]:
    model, texts = folder / "run/model", str(folder / "texts.jsonl")
    if contender == HONE:
        return [hone_binary(), "predict", str(model), texts, f"trainer.threads={threads}"]
    sizes = {"batch-size": workload.batch_size, "max-length": workload.max_length, "threads": threads}
    peer = [sys.executable, "-m", "bench.predict_peer", str(model / GRAPHS[contender]), texts]
    return [*peer, *(f"--{flag}={value}" for flag, value in sizes.items())]


def time_round(name: str, folder: Path, threads: int, number: int) -> dict[str, float]:
    seconds, scores = {}, {}
    for contender in in_turn([HONE, *GRAPHS], number):
        printed = folder / "predictions.jsonl"
        start = time.perf_counter()
        execute(command(contender, WORKLOADS[name], folder, threads), printed, folder, 1, stdout=printed)
        seconds[contender] = time.perf_counter() - start
        scores[contender] = [row["scores"] for row in corpora.read_records(printed)]
        progress(f"round {number}, {name}, {contender}: {seconds[contender]:.2f} s")
    for contender, rows in scores.items():
        pairs = zip(rows, scores[HONE], strict=True)
        difference = max(abs(own[label] - hones[label]) for own, hones in pairs for label in hones)
        if len(rows) != ROWS[name] or not difference <= MOST_DIFFERENCE:
            raise BenchError(f"{name}: {contender} gave {len(rows)} rows, up to {difference:.1e} from Hone's")
    return seconds


def run(names: list[str], rounds: int, threads: int) -> None:
    versions = environment.versions(with_hone=True, packages=["onnxruntime"])
    probes.in_subprocess(probes.fetch, [WORKLOADS[name].model for name in names])
    table = []
    for name in names:
        with TemporaryDirectory(prefix="hone-bench-") as folder:
            prepare(name, Path(folder), threads)
            times = [time_round(name, Path(folder), threads, number) for number in range(1, rounds + 1)]
        ratios = {peer: [each[peer] / each[HONE] for each in times] for peer in GRAPHS}
        table.append(
            {"Row": name, "Texts": f"{ROWS[name]:,}", "Hone": spread([each[HONE] for each in times], 1, " s")}
            | {f"Against {peer}": spread(own, 2, "x") for peer, own in ratios.items()}
            | {"Target": "met" if min(map(median, ratios.values())) >= 1 else "MISSED"}
        )
    print(f"{markdown.table(table)}\n\n- Rounds: {rounds}; cells are medians (min-max).")
    print(environment.footnote(versions, threads=threads))
