"""Trials and their checkpoints."""

from __future__ import annotations

import functools
import os
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, Optional

from hone._table import Table
from hone._trees import leaves
from hone.client._connection import Connection, patiently, segment
from hone.client._download import download
from hone.client._view import Changing, Field, View


def _download(connection: Connection, trial: int, folder: str | os.PathLike[str], **query: object) -> Path:
    listing = connection.get(f"/trials/{trial}/files", **query)
    return download(connection, f"/trials/{trial}", listing["files"], folder, listing["under"] + "/")


class Checkpoint(View):
    id = Field[str]()  # as in 7/step-000030
    trial = Field[int]()
    name = Field[str]()
    step = Field[Optional[int]]()
    metric = Field[Optional[float]]()  # the searcher's, at that step
    size = Field[Optional[int]]()  # in bytes

    @property
    def _path(self) -> str:
        return f"/trials/{self.trial}/checkpoints/{segment(self.name)}"

    def download(self, folder: str | os.PathLike[str] | None = None) -> Path:
        """Copies its files into a new or empty folder, and returns that."""
        folder = folder or f"trial-{self.trial}-{segment(self.name)}"
        return _download(self._connection, self.trial, folder, under=f"checkpoints/{self.name}")

    def delete(self) -> None:
        """Its trial must have ended. A registered copy stays."""
        self._connection.send("DELETE", self._path)

    def _row(self) -> dict[str, Any]:
        return {"id": self.id, "step": self.step, "metric": self.metric, "size": self.size}

    def __repr__(self) -> str:
        return f"<Checkpoint {self.id}{'' if self.metric is None else f': {float(self.metric):.5g}'}>"


def checkpoints_at(connection: Connection, path: str) -> Table[Checkpoint]:
    return Table(Checkpoint(connection, each) for each in connection.all_pages(f"{path}/checkpoints", "id"))


class Trial(Changing):
    id = Field[int]()
    experiment = Field[int]()
    state = Field[str]()
    hyperparameters = Field[dict[str, Any]]()
    metric = Field[Optional[float]]()  # its best value of the searcher's metric
    diverged = Field[bool]()
    steps = Field[int]()
    run = Field[str]()  # its folder on the server
    attempts = Field[int]()
    restarts = Field[int]()
    error = Field[Optional[str]]()
    warning = Field[Optional[str]]()
    created = Field[datetime]()
    ended = Field[Optional[datetime]]()

    @property
    def _path(self) -> str:
        return f"/trials/{self.id}"

    def metrics(self, *names: str) -> Table[dict[str, Any]]:
        """These metrics, or all, with a row for each step that has any. Nothing is thinned."""
        answer = self._connection.get(f"{self._path}/metrics", max_points=0, name=list(names))
        rows: dict[int, dict[str, Any]] = {}
        for name, curve in answer["curves"].items():
            for step, value in zip(curve["steps"], curve["values"]):
                rows.setdefault(step, {"step": step})[name] = float(value)  # NaN comes as text
        return Table(rows[step] for step in sorted(rows))

    def logs(self, *, tail: int | None = None) -> str:
        """What it has printed so far, or the last lines of that."""
        return "".join(self._log_pieces(tail, follows=False))

    def follow_logs(self, *, tail: int | None = None) -> Iterator[str]:
        """Each line as it is printed, without its line break, until the trial ends."""
        rest = ""
        for piece in self._log_pieces(tail, follows=True):
            *lines, rest = (rest + piece).split("\n")
            yield from lines
        if rest:
            yield rest

    def _log_pieces(self, tail: int | None, follows: bool) -> Iterator[str]:
        piece = self._connection.get(f"{self._path}/logs", tail=tail)
        yield piece["text"]
        while piece["more"] or (follows and not piece["ended"]):
            if not piece["more"]:
                time.sleep(0.25)
            piece = patiently(
                functools.partial(self._connection.get, f"{self._path}/logs", offset=piece["offset"])
            )
            yield piece["text"]

    def checkpoints(self) -> Table[Checkpoint]:
        """From the oldest."""
        return checkpoints_at(self._connection, self._path)

    def download(self, folder: str | os.PathLike[str] | None = None) -> Path:
        """Copies its model, or else its best checkpoint, into a new or empty folder, and returns that."""
        return _download(self._connection, self.id, folder or f"trial-{self.id}", result=True)

    def cancel(self) -> Trial:
        """Ends it, and lets it save. The search goes on."""
        return self._with(self._connection.send("POST", f"{self._path}/cancel"))

    def kill(self) -> Trial:
        """Ends it at once."""
        return self._with(self._connection.send("POST", f"{self._path}/kill"))

    def _row(self) -> dict[str, Any]:
        row = {"id": self.id, "state": self.state, "steps": self.steps, "metric": self.metric}
        for name, value in leaves(self.hyperparameters):
            row[f"hyperparameters.{name}" if name in row else name] = value
        return row

    def __repr__(self) -> str:
        metric = "" if self.metric is None else f", metric {self.metric:.5g}"
        error = f": {self.error}" if self.error else ""
        return f"<Trial {self.id} {self.state}, {self.steps:,} steps{metric}, {self.hyperparameters}{error}>"
