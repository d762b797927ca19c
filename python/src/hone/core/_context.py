"""The context that joins a script to its run."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from types import TracebackType
from typing import Any, TypeVar

from hone._trees import overlaid
from hone.core import _files, _names
from hone.core._checkpoint import CheckpointContext, remove_unfinished
from hone.core._distributed import DistributedContext
from hone.core._errors import InvalidHP
from hone.core._info import Info, is_trial, read_info, read_searcher, variable
from hone.core._own_run import OwnRun
from hone.core._preempt import PreemptContext, PreemptMode
from hone.core._records import Records
from hone.core._signals import StopRequest
from hone.core._train import TrainContext

Self = TypeVar("Self", bound="Context")


def declare_invalid(run: Path, reason: str) -> None:
    _files.write_text(run / "invalid", reason or "its hyperparameters are invalid")


class Context:
    """Made by `init`. Use it in a `with` block, or call `close`."""

    def __init__(
        self,
        *,
        hparams: Mapping[str, Any] | None = None,
        output: str | os.PathLike[str] | None = None,
        name: str | None = None,
        metric: str | None = None,
        smaller_is_better: bool = True,
        distributed: DistributedContext | None = None,
        preempt_mode: PreemptMode = PreemptMode.WorkersAskChief,
    ) -> None:
        self.hparams: dict[str, Any] = overlaid(hparams or {}, variable("HONE_HPARAMS", {}))
        self._own_run: OwnRun | None = None
        self._is_closed = False
        given = os.environ.get("HONE_RUN") or output
        run = Path(given).absolute() if given else None
        self.searcher = read_searcher(read_info(run or Path()).config, metric, smaller_is_better)

        def open_run() -> Info:
            if run and is_trial():
                (run / "interrupted").unlink(missing_ok=True)
                info = read_info(run)
            else:
                self._own_run = OwnRun(run, name, self.hparams, self.searcher)
                info = read_info(self._own_run.path, self._own_run.latest_checkpoint)
                verb = "Continuing" if self._own_run.latest_checkpoint else "Recording"
                print(f"{verb} the run in {info.run}", file=sys.stderr)
            remove_unfinished(info.run / "checkpoints")
            return info

        with contextlib.ExitStack() as resources:
            self.distributed = distributed or DistributedContext.from_environment()
            resources.callback(self.distributed.close)
            self._request = StopRequest(is_trial())
            resources.callback(self._request.close)
            self.preempt = PreemptContext(self._request, self.distributed, preempt_mode)
            self.info = self.distributed._on_chief("init", open_run)
            self.info.run.mkdir(parents=True, exist_ok=True)
            self._records = Records(self.info.run, _names.step_in(self.info.latest_checkpoint))
            resources.callback(self._records.close)
            self.train = TrainContext(self._records, self.searcher)
            self.checkpoint = CheckpointContext(self._records, self.distributed)
            self._resources = resources.pop_all()

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.close(error)

    def close(self, error: BaseException | None = None) -> None:
        """Ends the run; as failed, if given the exception that ended it."""
        if self._is_closed:
            return
        self._is_closed = True
        if isinstance(error, SystemExit) and not error.code:
            error = None
        was_stopped = self.preempt._has_said_yes
        with self._resources:
            self._resources.callback(self.distributed.close, error)
            if self._own_run is None:
                if isinstance(error, InvalidHP) and is_trial():
                    declare_invalid(self.info.run, str(error))
                elif was_stopped and self.distributed.rank == 0:
                    (self.info.run / "interrupted").touch()  # so that an exit of 0 is not taken for the end
            elif isinstance(error, KeyboardInterrupt) or (was_stopped and not isinstance(error, Exception)):
                self._own_run.finish("canceled", None)
            elif error is not None:
                self._own_run.finish("failed", f"{type(error).__name__}: {error}")
            else:
                self._own_run.finish("completed", None)


def init(
    *,
    hparams: Mapping[str, Any] | None = None,
    output: str | os.PathLike[str] | None = None,
    name: str | None = None,
    metric: str | None = None,
    smaller_is_better: bool = True,
    distributed: DistributedContext | None = None,
    preempt_mode: PreemptMode = PreemptMode.WorkersAskChief,
) -> Context:
    """Joins this script to its trial, or starts a run of its own. All ranks call it, in their main threads.

    Args:
        hparams: Defaults. The trial's values replace them, name by name.
        output: Alone, the run folder; by default a new one under runs/. A run that is there continues.
        name: Alone, the run's name; by default the script's.
        metric: Alone, the validation metric that the run is judged by.
        smaller_is_better: That metric's direction.
        distributed: The ranks; by default as the launcher's environment has them.
        preempt_mode: Which ranks call `should_preempt`.
    """
    return Context(
        hparams=hparams,
        output=output,
        name=name,
        metric=metric,
        smaller_is_better=smaller_is_better,
        distributed=distributed,
        preempt_mode=preempt_mode,
    )
