"""The way in to a server."""

from __future__ import annotations

import json
import os
import tempfile
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from hone._table import Table
from hone.client import _config
from hone.client._connection import Connection, segment
from hone.client._experiments import Experiment
from hone.client._registry import Model, Version
from hone.client._trials import Checkpoint, Trial
from hone.client._upload import origin_of, upload_code, upload_model
from hone.engine._keys import override_words
from hone.engine._process import EngineError, execute, find_program


class Client:
    """Talks to `server`, by default HONE_SERVER or 127.0.0.1:8080.

    `token` is by default HONE_TOKEN, or else the one that `hone user login` has kept for that server.
    A refusal raises `hone.client.ServerError`, with the server's message.
    """

    def __init__(self, server: str | None = None, token: str | None = None) -> None:
        self._connection = Connection(server, token)

    def create_experiment(
        self,
        config: str | os.PathLike[str] | Mapping[str, object],
        keys: Mapping[str, object] | None = None,
        /,
        *,
        code: str | os.PathLike[str] | None = None,
        paused: bool = False,
    ) -> Experiment:
        """Submits an experiment file, or a dict of its keys, with a snapshot of the folder `code`.

        `keys` go on top, as in {"searcher.max_trials": 8}. What the server doubts becomes a warning.
        """
        folder = None if code is None else Path(code).expanduser()
        source = config if isinstance(config, Mapping) else Path(config).expanduser()
        try:
            tree = _config.composed(_config.read(source) if isinstance(source, Path) else source, keys or {})
        except _config.NeedsEngine as reason:
            fields = self._submit_by_engine(source, keys or {}, folder, paused, str(reason))
        else:
            if isinstance(source, Path) and tree.get("entrypoint") and tree.get("name") in (None, ""):
                tree["name"] = source.stem
            fields = self._submit(tree, folder, paused)
        if folder is None and fields["config"].get("entrypoint"):
            fields["warnings"].append("without code=, the entrypoint runs in an empty folder.")
        for warning in fields["warnings"]:
            warnings.warn(warning, stacklevel=2)
        return Experiment(self._connection, fields)

    def _submit(self, config: dict[str, Any], code: Path | None, paused: bool) -> Any:
        request = {"config": config, "origin": origin_of(code or Path()), "paused": paused}
        if code is not None:
            request["code"] = upload_code(self._connection, code)
        return self._connection.send("POST", "/experiments", **request)

    def _submit_by_engine(
        self,
        source: Path | Mapping[str, object],
        keys: Mapping[str, object],
        code: Path | None,
        paused: bool,
        reason: str,
    ) -> Any:
        try:
            find_program()
        except EngineError as missing:
            name = source if isinstance(source, Path) else "the config"
            raise EngineError(f"cannot compose {name}, since {reason}; {missing}") from None
        self._connection.get("/me")  # so that a refusal is a ServerError here too
        variables = {"HONE_SERVER": self._connection.url, "HONE_TOKEN": self._connection.token}
        with tempfile.TemporaryDirectory(prefix="hone-") as spare:
            if isinstance(source, Path):
                file, overrides = source, []
            else:
                file, overrides = Path(spare, "experiment.yaml"), override_words(source)
                file.write_text("{}")
            is_program = "entrypoint" in keys or _config.has_entrypoint(file)
            overrides += override_words(keys, interpolated=not is_program)
            operands = [str(path.absolute()) for path in (file, code) if path]
            words = ["experiment", "create", "--json", *operands, *overrides, *["--paused"] * paused]
            return json.loads(execute(words, progress=False, variables=variables).check())

    def experiments(
        self,
        *,
        name: str | None = None,
        state: str | None = None,
        owner: str | None = None,
        archived: bool | None = False,
    ) -> Table[Experiment]:
        """From the newest. `name` is a part of theirs; archived=None gives both kinds."""
        query = {"name": name, "state": state, "owner": owner, "archived": archived}
        found = self._connection.all_pages("/experiments", "id", **query)
        return Table(Experiment(self._connection, fields) for fields in found)

    def experiment(self, id: int) -> Experiment:
        return Experiment(self._connection, self._connection.get(f"/experiments/{segment(id)}"))

    def trial(self, id: int) -> Trial:
        return Trial(self._connection, self._connection.get(f"/trials/{segment(id)}"))

    def checkpoint(self, id: str) -> Checkpoint:
        """An id is as in "7/step-000030"."""
        trial, _, name = id.partition("/")
        if not trial.isdecimal() or not name:
            raise ValueError(f"{id!r} is no checkpoint's id. Those are as in '7/step-000030'.")
        for checkpoint in self.trial(int(trial)).checkpoints():
            if checkpoint.name == name:
                return checkpoint
        raise LookupError(f"trial {trial} has no checkpoint {name!r}. Its checkpoints() lists them.")

    def models(self) -> Table[Model]:
        return Table(Model(self._connection, each) for each in self._connection.all_pages("/models", "name"))

    def model(self, name: str) -> Model:
        return Model(self._connection, self._connection.get(f"/models/{segment(name)}"))

    def register(
        self,
        source: Experiment | Trial | Checkpoint | str | os.PathLike[str],
        name: str,
        *,
        aliases: str | Iterable[str] = (),
        comment: str = "",
    ) -> Version:
        """Adds a version to the model `name`, which may be new.

        An experiment stands for its best trial. The folder of a run, a sweep or a model is uploaded.
        """
        path = f"/models/{segment(name)}/versions"
        request: dict[str, Any]
        if isinstance(source, Checkpoint):
            request = {"trial": source.trial, "checkpoint": source.name}
        elif isinstance(source, (Experiment, Trial)):
            request = {"trial": (source if isinstance(source, Trial) else source._present_best()).id}
        else:
            request = upload_model(self._connection, Path(source).expanduser())
        request.update(aliases=[aliases] if isinstance(aliases, str) else list(aliases), comment=comment)
        return Version(self._connection, self._connection.send("POST", path, **request))

    def __repr__(self) -> str:
        return f"<Client of {self._connection.url}>"
