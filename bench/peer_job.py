"""What the training peers share: their flags, the model and data, and the records that Hone also writes.

The task's usual collator (bench.tasks) with dynamic padding, the model's own dropout and attention; no
evaluation, checkpoints or progress bar. Texts are tokenized before the first step.
"""

import argparse
import json
import time
from collections import deque
from pathlib import Path
from typing import Any

import torch
import transformers

from bench.corpora import read_records
from bench.tasks import TASKS, Features, padded_tokens, real_tokens


def flags(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--task", choices=TASKS, required=True)
    parser.add_argument("--model", required=True)
    parser.add_argument("--sampler", choices=["random", "sequential"], required=True)
    for flag in ("--batch-size", "--max-length", "--steps", "--threads", "--seed"):
        parser.add_argument(flag, type=int, required=True)
    return parser


class Job:
    def __init__(self, args: argparse.Namespace) -> None:
        torch.set_num_threads(args.threads)
        torch.manual_seed(args.seed)
        self._task = task = TASKS[args.task]
        tokenizer = transformers.AutoTokenizer.from_pretrained(args.model)
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token  # GPT-2 has none
        encoded = task.encode(tokenizer, read_records(args.data), args.max_length)
        head = {"num_labels": encoded.classes} if encoded.classes else {}
        model_class = getattr(transformers, task.model_class)
        self.model = model_class.from_pretrained(args.model, dtype=torch.float32, **head)
        self.features = encoded.features
        self._collator = getattr(transformers, task.collator_class)(tokenizer, **task.collator_options)
        self._counts: deque[tuple[int, int]] = deque()  # a queue, since a loader may run a batch ahead
        self._metrics: Path = args.output / "metrics.jsonl"
        self._metrics.parent.mkdir(parents=True, exist_ok=True)
        self._start = 0.0

    def collate(self, features: list[Features]) -> Any:
        lengths = [self._task.lengths(own) for own in features]
        self._counts.append((real_tokens(lengths), padded_tokens(lengths)))
        return self._collator(features)

    def start_clock(self) -> None:
        self._start = time.perf_counter()

    def record(self, step: int, loss: float, compiled: bool = False) -> None:
        """Every rank calls this. `compiled` says that the step included compiling."""
        counts = torch.tensor(self._counts.popleft())
        if torch.distributed.is_initialized():  # the ranks have just met to average the loss, so none waits
            torch.distributed.all_reduce(counts)
            if torch.distributed.get_rank() > 0:
                return
        tokens, padded = counts.tolist()
        record = {"step": step, "train_loss": loss, "seconds": time.perf_counter() - self._start}
        with self._metrics.open("a") as file:
            sizes = {"tokens": tokens, "padded_tokens": padded}
            print(json.dumps(record | sizes | {"compiled": compiled}), file=file)
