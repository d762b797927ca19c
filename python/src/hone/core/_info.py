"""What the platform tells a trial, through its environment."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from hone.core._files import read_object

T = TypeVar("T")

_SYNONYMS = {"steps": "batches", "steps_completed": "batches", "step": "batches", "epoch": "epochs"}


def variable(name: str, default: T) -> T:
    """The variable as JSON, of the default's type."""
    text = os.environ.get(name)
    if not text:
        return default
    try:
        value = json.loads(text)
    except ValueError:
        value = None
    if not isinstance(value, type(default)):
        kinds: dict[type, str] = {int: "a whole number", dict: "a JSON object", list: "a JSON list"}
        raise ValueError(f"{name} is {text!r}, but should be {kinds[type(default)]}.")
    return value


def is_trial() -> bool:
    return bool(os.environ.get("HONE_TRIAL_ID") and os.environ.get("HONE_RUN"))


@dataclass(frozen=True)
class Info:
    """Facts of this run. The ids are None, and `config` is empty, for a script that runs alone."""

    run: Path
    latest_checkpoint: str | None = None
    experiment_id: int | None = None
    trial_id: int | None = None
    seed: int = 0
    slots: int = 1
    restarts: int = 0
    config: dict[str, Any] = field(default_factory=dict, repr=False)

    @property
    def data(self) -> dict[str, Any]:
        """The experiment file's `data`."""
        return self.config.get("data") or {}


@dataclass(frozen=True)
class SearcherContext:
    """What the search goes by. `rungs` are the times at which it judges this trial."""

    metric: str | None = None
    smaller_is_better: bool = True
    time_metric: str | None = None
    rungs: tuple[int, ...] = ()

    @property
    def max_time(self) -> int | None:
        """The trial's full length in `time_metric`, if the experiment sets one."""
        return self.rungs[-1] if self.rungs else None


def unit_of(searcher: SearcherContext) -> str | None:
    """Its `time_metric`, as `batches` or `epochs` where it is another name for one of those."""
    return _SYNONYMS.get(searcher.time_metric or "", searcher.time_metric)


def read_info(run: Path, latest_checkpoint: str | None = None) -> Info:
    given = os.environ.get("HONE_CHECKPOINT")
    if given and latest_checkpoint is None:
        is_own = Path(given).absolute().parent == run / "checkpoints"
        latest_checkpoint = Path(given).name if is_own else os.path.abspath(given)
    config = os.environ.get("HONE_CONFIG")
    return Info(
        run=run,
        latest_checkpoint=latest_checkpoint,
        experiment_id=variable("HONE_EXPERIMENT_ID", 0) if is_trial() else None,
        trial_id=variable("HONE_TRIAL_ID", 0) if is_trial() else None,
        seed=variable("HONE_TRIAL_SEED", 0),
        slots=variable("HONE_SLOTS", 1),
        restarts=variable("HONE_RESTARTS", 0),
        config=read_object(Path(config)) if config else {},
    )


def read_searcher(config: Mapping[str, Any], metric: str | None, smaller_is_better: bool) -> SearcherContext:
    searcher = config.get("searcher") or {}
    if searcher.get("metric"):
        metric, smaller_is_better = searcher["metric"], searcher.get("smaller_is_better") is not False
    rungs: list[int] = variable("HONE_RUNGS", [])
    return SearcherContext(
        metric, smaller_is_better, os.environ.get("HONE_TIME_METRIC") or None, tuple(rungs)
    )
