"""Work that needs torch or transformers but is not a contender.

A child's `ru_maxrss` starts from its parent's size, so the process that starts contenders must stay small.
Hence the imports inside functions: call these through `in_subprocess`.
"""

import multiprocessing
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any

from bench.corpora import Record
from bench.environment import SetupError
from bench.limit import FLOPS_PER_MULTIPLY_ADD, Transformer
from bench.tasks import Lengths
from bench.workloads import Workload


def in_subprocess[**P, R](function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args, **kwargs).result()


def matmul_flops_per_second(threads: int) -> float:
    """The median rate of a 2048 x 2048 x 2048 product in fp32."""
    import torch

    torch.set_num_threads(threads)
    size = 2048
    left, right, product = torch.randn(3, size, size)
    seconds = []
    for _ in range(9):
        start = time.perf_counter()
        torch.mm(left, right, out=product)
        seconds.append(time.perf_counter() - start)
    return 2 * size**3 / statistics.median(seconds[2:])


def copy_seconds(size: int, threads: int) -> tuple[list[float], list[float]]:
    """Times of copying `size` bytes: into fresh memory, and into memory that has been written before."""
    import torch

    torch.set_num_threads(threads)
    source = torch.ones(size // 4)
    fresh, warm = [], []
    for _ in range(7):
        start = time.perf_counter()
        target = source.clone()
        cloned = time.perf_counter()
        target.copy_(source)
        warm.append(time.perf_counter() - cloned)
        fresh.append(cloned - start)
        del target
    return fresh, warm


def fetch(models: list[str], with_weights: bool = True) -> None:
    """So that contenders can run offline."""
    from huggingface_hub import hf_hub_download

    names = ["config.json", "tokenizer.json", "tokenizer_config.json"] + ["model.safetensors"] * with_weights
    for model in models:
        try:
            for name in names:
                hf_hub_download(model, name)
        except OSError as error:
            raise SetupError(f"cannot get {model}: {error}") from None


@dataclass(frozen=True)
class Survey:
    """A workload's whole corpus, as transformers sees it."""

    records: list[Record]
    lengths: list[Lengths]  # of each example, after truncation
    needed_flops: list[float]
    grouped_order: list[int]  # an epoch of the sampler behind train_sampling_strategy="group_by_length"


def shape_of(config: Any, classes: int | None) -> Transformer:
    widths = (getattr(config, key, None) for key in ("intermediate_size", "hidden_dim", "d_ff", "n_inner"))
    intermediate = next(filter(None, widths), 4 * config.hidden_size)
    return Transformer(
        config.num_hidden_layers, config.hidden_size, intermediate, classes or config.vocab_size
    )


def survey(workloads: list[Workload], seed: int) -> list[Survey]:
    """Also downloads the models, so that contenders can run offline."""
    import torch
    from transformers import AutoConfig, AutoTokenizer
    from transformers.trainer_pt_utils import LengthGroupedSampler

    surveys = []
    for workload in workloads:
        fetch([workload.model])
        config = AutoConfig.from_pretrained(workload.model)
        tokenizer = AutoTokenizer.from_pretrained(workload.model)
        task = workload.task
        records = task.fit(tokenizer, workload.corpus(), workload.max_length)
        encoded = task.encode(tokenizer, records, workload.max_length)
        shape = shape_of(config, encoded.classes)
        lengths = [task.lengths(own) for own in encoded.features]
        flops = [FLOPS_PER_MULTIPLY_ADD * task.multiply_adds(shape, own) for own in encoded.features]
        inputs = [own[0] for own in lengths]  # the sampler does not look at targets
        generator = torch.Generator().manual_seed(seed)
        sampler = LengthGroupedSampler(workload.batch_size, lengths=inputs, generator=generator)
        surveys.append(Survey(records, lengths, flops, list(sampler)))
    return surveys
