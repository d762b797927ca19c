"""`hone train`, and the run that it leaves."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hone._table import Table
from hone.engine import _frames
from hone.engine._commands import key_words, operand, result_of
from hone.engine._predict import predict
from hone.engine._process import execute, find_program

_VALIDATION_NAMES = ("validation", "valid", "val", "dev", "eval")


def _with_numbers(record: Mapping[str, Any]) -> dict[str, Any]:
    """What is not finite is written as text."""
    return {name: float(value) if isinstance(value, str) else value for name, value in record.items()}


@dataclass(frozen=True)
class Run:
    """A finished run. As a path, it is its folder."""

    folder: Path
    steps: int
    best_step: int | None  # that of the kept model; None without validation
    stopped_by: str | None  # the key that ended it early, if one did
    metrics: dict[str, float]

    @property
    def model(self) -> Path:
        """The folder that transformers loads."""
        return self.folder / "model"

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    def history(self) -> Table[dict[str, Any]]:
        """Its metrics, with a row for each step that has any."""
        rows: dict[int, dict[str, Any]] = {}
        with (self.folder / "metrics.jsonl").open("rb") as lines:
            for record in (json.loads(line) for line in lines if line.endswith(b"\n")):
                rows.setdefault(record["step"], {}).update(_with_numbers(record))
        return Table(rows.values())

    def predict(
        self,
        data: object,
        keys: Mapping[str, object] | None = None,
        /,
        *,
        progress: bool = True,
        **more: object,
    ) -> Table[dict[str, Any]]:
        """`hone.predict` with its model."""
        return predict(self, data, keys, progress=progress, **more)

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        scores = "".join(f", {name} {value:.4f}" for name, value in self.metrics.items())
        return f"<Run {self.folder}: {self.steps:,} steps{scores}>"


def _splits_of(datasets: Mapping[str, object]) -> dict[str, object]:
    if "train" not in datasets:
        raise ValueError(f"the DatasetDict has no split 'train', only {list(datasets)}. Pass one of those.")
    validation = next((name for name in _VALIDATION_NAMES if name in datasets), None)
    names = {"data.train": "train", "data.validation": validation, "data.test": "test"}
    return {key: datasets[name] for key, name in names.items() if name and name in datasets}


def _source_words(source: object) -> list[str]:
    if source is None:
        return []
    if isinstance(source, (str, os.PathLike)):
        is_config = os.fspath(source).lower().endswith((".yaml", ".yml"))
        return [operand(source)] if is_config else key_words({"data.train": source})
    if _frames.is_a(source, "datasets", "DatasetDict") and isinstance(source, Mapping):
        return key_words(_splits_of(source))
    if _frames.is_frame(source):
        return key_words({"data.train": source})
    raise TypeError(
        f"cannot train on a {type(source).__name__}. Give a path, a pandas DataFrame, or a Dataset or "
        "DatasetDict; keys come second."
    )


def train(
    source: object = None,
    keys: Mapping[str, object] | None = None,
    /,
    *,
    resume: str | os.PathLike[str] | None = None,
    progress: bool = True,
    **more: object,
) -> Run:
    """Fine-tunes a model, as `hone train` does.

    `source` is the path of data or of a YAML config, a pandas DataFrame, or a Dataset or DatasetDict.
    Config keys come in a dict, as {"trainer.epochs": 3}, or by name, as trainer={"epochs": 3}. A frame may
    stand wherever a key takes a file. `resume` is a run's folder, or "auto" for that of `output`.

    Ctrl-C saves a checkpoint, and then raises KeyboardInterrupt. A failure raises EngineError.
    """
    find_program()  # before any data is written
    words = ["train", "--json", *_source_words(source), *key_words(keys, more)]
    if resume is not None:
        words.append(f"--resume={os.fspath(resume)}")
    outcome = execute(words, progress=progress)
    if outcome.was_interrupted and outcome.stdout.endswith(b"\n"):
        folder = json.loads(outcome.stdout)["run"]
        raise KeyboardInterrupt(f"training has stopped. To go on, call hone.train(resume={folder!r}).")
    result = result_of(outcome, progress)
    return Run(
        Path(result["run"]).absolute(),
        result["steps"],
        result.get("best_step"),
        result.get("stopped_by"),
        _with_numbers(result["metrics"]),
    )
