"""Runs a trial."""

from __future__ import annotations

import contextlib
import os
from typing import Any

from hone.pytorch._context import PyTorchTrialContext
from hone.pytorch._init import opened
from hone.pytorch._loop import Loop
from hone.pytorch._plan import Wishes
from hone.pytorch._replicas import parameters_of
from hone.pytorch._trial import PyTorchTrial
from hone.pytorch._units import TrainUnit


class Trainer:
    def __init__(self, trial: PyTorchTrial, context: PyTorchTrialContext) -> None:
        if not isinstance(trial, PyTorchTrial):
            raise TypeError(f"Trainer takes an instance of a PyTorchTrial, not {trial!r}.")
        self._trial = trial
        self._context = context

    def fit(
        self,
        checkpoint_period: TrainUnit | None = None,
        validation_period: TrainUnit | None = None,
        max_length: TrainUnit | None = None,
        reporting_period: TrainUnit | None = None,
        checkpoint_policy: str | None = None,
        latest_checkpoint: str | os.PathLike[str] | None = None,
        step_zero_validation: bool | None = None,
        test_mode: bool = False,
    ) -> dict[str, Any] | None:
        """Trains, and returns the last validation's metrics; or None, if it was asked to stop and has saved.

        It always validates at the searcher's rungs, and validates and saves at the end. An argument that is
        left out comes from the experiment file.

        Args:
            checkpoint_period: Or `min_checkpoint_period`.
            validation_period: Or `min_validation_period`.
            max_length: Or the searcher's length.
            reporting_period: Or `scheduling_unit`, or 100 batches.
            checkpoint_policy: Saves after the trial's `best` validations (the default), `all` or `none`.
            latest_checkpoint: Where to start if the run has no checkpoint yet. Alone, training goes on from
                it; a trial takes only its weights.
            step_zero_validation: Or `perform_initial_validation`. Validates before training.
            test_mode: Trains and validates on one batch, to try the code.
        """
        wishes = Wishes(
            max_length,
            validation_period,
            checkpoint_period,
            reporting_period,
            checkpoint_policy,
            step_zero_validation,
            test_mode,
        )
        self._check()
        given = None if latest_checkpoint is None else os.fspath(latest_checkpoint)
        with contextlib.ExitStack() as stack:
            return Loop(self._trial, self._context, wishes, given, stack).run()

    def _check(self) -> None:
        context, name = self._context, type(self._trial).__name__
        if not context.models or not context.optimizers:
            missing = "optimizer" if context.models else "model"
            raise ValueError(
                f"{name} has no {missing}. Pass it through context.wrap_{missing}() in __init__."
            )
        if context.device.type == "xla" and any(
            p.device.type != "xla" for optimizer in context.optimizers for p in parameters_of(optimizer)
        ):
            raise ValueError(
                f"An optimizer of {name} has parameters that are not on the XLA device, so it would train "
                "nothing. Make the optimizer after wrap_model()."
            )


def run_trial(trial_class: type[PyTorchTrial]) -> None:
    """Trains a class as its experiment file says. This is what an entrypoint `module:Class` runs."""
    if not (isinstance(trial_class, type) and issubclass(trial_class, PyTorchTrial)):
        raise TypeError(f"{trial_class!r} is no subclass of PyTorchTrial, so it cannot be an entrypoint.")
    with opened(trial_class.trial_context_class) as context:
        Trainer(trial_class(context), context).fit()
