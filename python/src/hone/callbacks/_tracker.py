"""What the callbacks share: where training stands, and what the run has been told of it."""

from __future__ import annotations

import contextlib
import math
import numbers
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from hone.core import Context
from hone.core._info import unit_of


def numbers_in(values: Mapping[str, Any] | None) -> dict[str, float]:
    """Those of the values that are one number each, as a tensor of one element is."""
    found = {}
    for name, value in (values or {}).items():
        if isinstance(value, numbers.Real):
            found[str(name)] = float(value)
        elif hasattr(value, "shape") and math.prod(value.shape) == 1:
            found[str(name)] = float(value.item() if hasattr(value, "item") else value)
    return found


def at_least(least: int, name: str, value: int) -> int:
    if not isinstance(value, numbers.Integral) or value < least:
        raise ValueError(f"{name} is {value!r}, but should be a whole number, {least} or more.")
    return int(value)


class Tracker:
    """All ranks make the same calls, and come to the same decisions. Rank 0 reports."""

    def __init__(self, context: Context) -> None:
        if not isinstance(context, Context):
            raise TypeError(f"A callback takes what hone.core.init() gives, not a {type(context).__name__}.")
        self.context = context
        self.is_chief = context.distributed.rank == 0
        self.step = 0
        self.epochs = 0.0
        self.records: int | None = None  # where the framework says
        self.saved_step = 0
        self.validated_step: int | None = None
        self.was_asked_to_stop = False
        self._is_training = False
        self._validated_names: set[str] = set()  # at validated_step
        self._has_full_length = False
        self._percent = -1

    def latest_checkpoint(self) -> Path | None:
        name = self.context.info.latest_checkpoint
        if name is None:
            return None
        with self.context.checkpoint.restore_path(name) as path:  # which lasts
            return path

    def require_ranks(self, framework: str, size: int) -> None:
        if size != self.context.distributed.size:
            raise RuntimeError(
                f"{framework} has {size} processes, and the context {self.context.distributed.size}. Start "
                "the script with torchrun or `python -m hone.launch`, and call init() in every process."
            )

    def require_resumed(self, call: str) -> None:
        if self.step == 0 and (checkpoint := self.latest_checkpoint()):
            raise RuntimeError(f"The run has a checkpoint, {checkpoint}, but starts over. Call {call}.")

    def begin(self, step: int, epochs: float) -> None:
        self.step = self.saved_step = step
        self.epochs = epochs
        self._is_training = True

    def end(self) -> None:
        self._is_training = False

    def time(self) -> float | None:
        """In the searcher's unit, unless that is the script's own."""
        return self._times().get(unit_of(self.context.searcher) or "")

    def report(self, group: str, metrics: Mapping[str, Any]) -> None:
        if self.is_chief and metrics:
            # The searcher's metric may be one of training, and then its record needs the time too.
            goal = self.context.searcher.metric or ""
            if group == "training" and (name := goal.removeprefix("train_")) != goal:
                value = metrics.get(name, metrics.get(goal))
                metrics = {key: each for key, each in metrics.items() if key not in (name, goal)}
                if value is not None:
                    self.context.train.report_validation_metrics(self.step, {**self._times(), goal: value})
            self.context.train.report_metrics(group, self.step, metrics)

    def report_validation(self, metrics: Mapping[str, Any]) -> None:
        if self.validated_step != self.step:
            self._validated_names = set()
        if not self._is_training:  # then it may well be of other data, or of earlier weights
            is_late = self.was_asked_to_stop
            metrics = {k: v for k, v in metrics.items() if k not in self._validated_names and not is_late}
        self.validated_step = self.step
        self._validated_names.update(metrics)
        time, full = self.time(), self.context.searcher.max_time
        self._has_full_length = time is not None and full is not None and time >= full
        if metrics:
            self.report("validation", {**self._times(), **metrics})

    def _times(self) -> dict[str, float]:
        times = {"batches": self.step, "epochs": self.epochs}
        if self.records is not None:
            times["records"] = self.records
        if self.context.searcher.time_metric == "epoch":  # the searcher does not take `epochs` for it
            times["epoch"] = self.epochs
        return times

    def expects_validation(self) -> bool:
        goal = self.context.searcher.metric
        return goal is not None and not goal.startswith("train_")

    def missing_metric(self) -> str | None:
        """What is wrong, if the latest validation gave the searcher nothing to go by."""
        goal = self.context.searcher.metric
        if not (self.is_chief and self.expects_validation()) or self.validated_step is None:
            return None
        if goal in self._validated_names:
            return None
        names = ", ".join(sorted(self._validated_names)) or "nothing"
        return f"The searcher's metric is {goal!r}, but validation gives {names}. Name one of those."

    def require_metric(self) -> None:
        if fault := self.missing_metric():
            raise ValueError(fault)

    def report_progress(self, share: float) -> None:
        """By the framework's length, or the searcher's if that comes first. Once for each percent."""
        time, full = self.time(), self.context.searcher.max_time
        share = min(1, max(share, time / full if time and full else 0))
        if self.is_chief and int(100 * share) != self._percent:
            self._percent = int(100 * share)
            self.context.train.report_progress(share)

    def is_asked_to_stop(self) -> bool:
        self.was_asked_to_stop = self.context.preempt.should_preempt()
        return self.was_asked_to_stop

    def has_full_length(self) -> bool:
        """Whether it has validated at the searcher's full length, after which nothing counts."""
        return self._has_full_length

    def has_unsaved_steps(self) -> bool:
        return self.step > self.saved_step

    @contextlib.contextmanager
    def saving(self, **metadata: object) -> Iterator[Path]:
        """A new checkpoint's folder, which all ranks share."""
        with self.context.checkpoint.store_path(
            {"steps_completed": self.step, **metadata}, shard=True
        ) as made:
            yield made[0]
        self.saved_step = self.step
