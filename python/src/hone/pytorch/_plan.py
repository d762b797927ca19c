"""When to report, validate, save and end: from `fit`'s arguments, the experiment file and the searcher."""

from __future__ import annotations

import logging
from dataclasses import dataclass
from typing import Any

from hone.core._info import unit_of
from hone.pytorch._context import PyTorchTrialContext
from hone.pytorch._facts import is_count
from hone.pytorch._units import Batch, Epoch, TrainUnit

logger = logging.getLogger("hone.pytorch")

_POLICIES = ("best", "all", "none")
_UNITS = ("batches", "records", "epochs")


@dataclass(frozen=True)
class Wishes:
    """`fit`'s arguments. None leaves one to the experiment file."""

    max_length: TrainUnit | None
    validation_period: TrainUnit | None
    checkpoint_period: TrainUnit | None
    reporting_period: TrainUnit | None
    checkpoint_policy: str | None
    step_zero_validation: bool | None
    test_mode: bool

    def __post_init__(self) -> None:
        for name in ("max_length", "validation_period", "checkpoint_period", "reporting_period"):
            unit = getattr(self, name)
            if unit is not None and not isinstance(unit, (Batch, Epoch)):
                raise TypeError(f"{name} is {unit!r}, but must be a Batch or an Epoch, as in Batch(100).")
        if self.max_length is not None and not is_count(self.max_length.value, 0):
            raise ValueError(f"max_length is {self.max_length}, but must hold one number, 0 or more.")


class Plan:
    """All times are counts of batches done. It needs the epoch's length to be known, if it can be."""

    def __init__(self, wishes: Wishes, context: PyTorchTrialContext) -> None:
        self._context = context
        config, searcher = context._config, context.core.searcher
        self._unit = unit_of(searcher)
        rungs = searcher.rungs if self._unit in _UNITS else ()
        self._rungs = [self._batches(rung, str(self._unit)) for rung in rungs]
        self.length = 1 if wishes.test_mode else self._length(wishes.max_length)
        self.is_test = wishes.test_mode
        self._validation = wishes.validation_period or self._period("min_validation_period")
        self._checkpoint = wishes.checkpoint_period or self._period("min_checkpoint_period")
        unit = 100 if config.get("scheduling_unit") is None else config["scheduling_unit"]
        if not is_count(unit):
            raise ValueError(f"scheduling_unit is {unit!r}, but must be a number of batches, 1 or more.")
        self._reporting = wishes.reporting_period or Batch(unit)
        first = wishes.step_zero_validation
        self.validates_first = bool(config.get("perform_initial_validation") if first is None else first)
        self.policy = wishes.checkpoint_policy or config.get("checkpoint_policy") or "best"
        if self.policy not in _POLICIES:
            raise ValueError(f"checkpoint_policy is {self.policy!r}, but must be one of {_POLICIES}.")
        by_epoch = [each._step_mode.name == "STEP_EVERY_EPOCH" for each in context.lr_schedulers]
        by_epoch += [
            isinstance(each, Epoch) for each in (self._validation, self._checkpoint, self._reporting)
        ]
        if any(by_epoch):
            self._epoch_length()

    def validates(self, batches: int) -> bool:
        return batches in self._rungs or self._is_due(self._validation, batches)

    def saves(self, batches: int) -> bool:
        return self._is_due(self._checkpoint, batches)

    def reports(self, batches: int) -> bool:
        return (
            batches == self.length
            or self._is_due(self._reporting, batches)
            or self.validates(batches)
            or self.saves(batches)
        )

    def times(self, batches: int) -> dict[str, float]:
        """What a validation's record needs besides its step, for the searcher."""
        times: dict[str, float] = {}
        if self._context._epoch_len:
            times["epoch"] = batches / self._context._epoch_len
        if self._unit == "records":
            times["records"] = batches * self._context.get_global_batch_size()
        return times

    def _is_due(self, period: TrainUnit | None, batches: int) -> bool:
        if isinstance(period, Epoch):
            epochs, rest = divmod(batches, self._epoch_length())
            return rest == 0 and period.should_stop(epochs)
        return period is not None and period.should_stop(batches)

    def _length(self, wish: TrainUnit | None) -> int:
        """`searcher.max_length` is the length, while `max_time` only bounds it."""
        own = None
        if wish is not None and isinstance(wish.value, int):
            own = self._batches(wish.value, "epochs" if isinstance(wish, Epoch) else "batches")
        written = (self._context._config.get("searcher") or {}).get("max_length")
        if self._rungs:
            full = self._rungs[-1]
            length = full if own is None or written is not None else min(own, full)
            if own not in (None, full) and self._context.distributed.rank == 0:
                logger.warning(
                    "max_length is %d batches, and the searcher's length %d. Training for %d.",
                    own,
                    full,
                    length,
                )
            return length
        if own is None and isinstance(written, dict):
            return self._batches(*self._written("searcher.max_length", written))
        if own is None:
            raise ValueError(
                "The training has no length. Pass fit(max_length=Batch(n)) or Epoch(n), or set "
                "searcher.max_time with a time_metric of batches, records or epochs."
            )
        return own

    def _period(self, key: str) -> TrainUnit | None:
        written = self._context._config.get(key)
        count, unit = (0, "batches") if written is None else self._written(key, written)
        return Batch(self._batches(count, unit)) if count else None

    @staticmethod
    def _written(key: str, written: Any) -> tuple[int, str]:
        if isinstance(written, dict) and len(written) == 1:
            ((unit, count),) = written.items()
            if unit in _UNITS and is_count(count, 0):
                return count, unit
        raise ValueError(f"{key} is {written!r}, but must be as in {{batches: 100}}, or records, or epochs.")

    def _batches(self, count: int, unit: str) -> int:
        if unit == "records":
            return -(-count // self._context.get_global_batch_size())
        return count * self._epoch_length() if unit == "epochs" else count

    def _epoch_length(self) -> int:
        if self._context._epoch_len is None:
            raise ValueError(
                "The training data has no length, so epochs cannot be counted. Count in batches, or set "
                "records_per_epoch and the hyperparameter global_batch_size."
            )
        return self._context._epoch_len
