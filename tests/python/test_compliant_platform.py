"""A sweep and a server show nothing of a compliant run's data, and hand out no private file."""

import json
import os
import socket
from pathlib import Path
from urllib.parse import quote

import pytest
from support import canary
from support.canary import CANARY, CLASSES, COMPLIANT, LABEL, NAMING_KEYS, TEXT
from support.checkpoints import run_in
from support.program import hone
from support.rows import put
from support.service import running_service
from support.sweeps import sweep, write_experiment

PRIVATE_FILES = (
    *("model/config.json", "model/model.safetensors", "predictions/validation.jsonl"),
    *("checkpoints/config.yaml", "checkpoints/step-000002/checkpoint.json", "./model/config.json"),
    *("model//config.json", "tensorboard/../model/config.json"),
)


def experiment(file, model):
    """Its config names the data too."""
    return {
        "data": {"train": str(file), "text_field": TEXT, "label_field": LABEL, "label_names": CLASSES},
        "model": str(model),
        "task": "classification",
        "trainer": {"max_steps": 2},
        "logging": {"compliant": True},
        "max_restarts": 0,
    }


def test_a_sweep_shows_nothing_of_the_data(small_bert):
    rates = {"learning_rate": {"type": "categorical", "vals": [1e-3, 1e-4]}}
    keys = experiment(canary.write_classified(), small_bert)
    write_experiment(**keys, hyperparameters=rates, searcher={"name": "grid"})
    search = sweep()
    assert search.each("state") == ["completed"] * 2
    canary.assert_public_output(search.process)
    canary.assert_public_lines((search.folder / "log.txt").read_text())
    for trial in (1, 2):
        canary.assert_private(search.run(trial))
        canary.assert_public_lines(search.log(trial))


def test_a_sweep_whose_data_is_bad_does_not_quote_it(small_bert):
    file = canary.write_classified()
    put(file, file.read_text() + f"{CANARY},{CANARY}-new,{CANARY}\n")
    write_experiment(**experiment(file, small_bert), searcher={"name": "single"})
    search = sweep(status=2)
    canary.assert_public_output(search.process)
    canary.assert_public_lines(search.log(1))
    assert "train.csv:38" in search.log(1)


def test_a_sweep_says_what_is_wrong_with_its_database(small_bert):
    write_experiment(**experiment(canary.write_classified(), small_bert))
    Path("out").mkdir()
    Path("out/hone.db").write_text("no database " * 100)
    search = sweep(status=1)
    canary.assert_public_output(search.process)
    assert search.process.stderr.endswith("hone.db: file is not a database.\n")


def test_track_says_which_tracker_is_behind(small_bert, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    keys = canary.write_classified(), f"model={small_bert}", *NAMING_KEYS, "trainer.max_steps=2"
    run = run_in("run", *keys, COMPLIANT)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        tracker = f"logging.mlflow=http://127.0.0.1:{unheard.getsockname()[1]}"
        result = hone("track", run.folder, tracker, "logging.patience=1s", status=1)
    canary.assert_public_output(result)
    assert result.stderr.endswith("error: mlflow is still behind.\n")


@pytest.fixture(scope="module")
def server(small_bert, tmp_path_factory):
    """Experiment and trial 1 are a compliant run that it has trained, and 2 the same without the mode."""
    folder = tmp_path_factory.mktemp("compliant-server")
    config = experiment(canary.write_classified(folder / "train.csv"), small_bert)
    with running_service(folder / "home", "--cpu", "--slots", 1) as server:
        file = put(folder / "job.yaml", json.dumps(config))
        server.created = server.hone("experiment", "create", file, "-f")
        server.hone("experiment", "create", file, "logging.compliant=false", "-f")
        yield server


def shown(server, number):
    """All that a viewer can read of an experiment and its trial, by path."""
    paths = [f"/experiments/{number}{tail}" for tail in ("", "/trials", "/checkpoints", "/code", "/rungs")]
    tails = "", "/logs", "/metrics", "/checkpoints", "/files", "/report", "/examples", "/profile", "/archive"
    paths += [f"/trials/{number}{tail}" for tail in tails]
    paths += [f"/trial-table?experiment={number}", f"/experiments/{number}/code/archive"]
    run = server.home / f"trials/{number}/run"
    paths += [f"/trials/{number}/file?path={quote(os.path.relpath(f, run))}" for f in run.rglob("*.*")]
    answers = {path: server.request("GET", path)[1] for path in paths}
    return {path: body if isinstance(body, bytes) else json.dumps(body) for path, body in answers.items()}


def test_nothing_that_the_server_shows_has_the_canary(server):
    assert [path for path, body in shown(server, 1).items() if canary.is_in(body)] == []
    assert not canary.is_in(server.created.stdout + server.created.stderr)
    assert not canary.is_in((server.home / "server.log").read_text())
    assert server.get("/trials/1/report")["splits"][0]["classes"] == ["class 0", "class 1", "class 2"]


def test_without_the_mode_it_does(server):
    found = {path for path, body in shown(server, 2).items() if canary.is_in(body)}
    assert found >= {f"/trials/2/{tail}" for tail in ("logs", "report", "examples", "file?path=config.yaml")}


def test_private_files_are_not_served(server):
    for path in PRIVATE_FILES:
        assert server.request("GET", f"/trials/1/file?path={quote(path)}")[0] in (400, 403, 404), path
    for folder in ("model", "predictions", "checkpoints", "checkpoints/step-000002"):
        assert server.request("GET", f"/trials/1/archive?under={folder}")[0] in (403, 404), folder
        assert server.request("GET", f"/trials/2/archive?under={folder}")[0] == 200, folder
    server.get("/trials/1/examples", status=403)
    assert server.get("/trials/1/file?path=report.html")


@pytest.mark.parametrize(
    "command",
    [
        "model register experiment:1 secret",
        "model register trial:1/step-000002 secret",
        "experiment download 1",
        "checkpoint download 1/step-000002",
    ],
)
def test_its_model_cannot_be_registered_or_downloaded(server, command):
    assert "compliant" in server.hone(*command.split(), status=2).stderr
    assert server.json("model", "list") == []
    assert canary.files_with_it(".") == []


def test_a_plain_run_is_reported_without_its_data_and_cannot_be_uploaded(small_bert):
    keys = canary.write_classified(), f"model={small_bert}", *NAMING_KEYS, "trainer.max_steps=2"
    run = run_in("run", *keys, COMPLIANT)
    with running_service("home", "--slots", 0) as server:
        server.hone("experiment", "report", run.folder)
        assert server.get("/trials/1")["state"] == "completed"
        for folder in (run.folder, run.model, run.folder / "checkpoints/step-000002"):
            assert "compliant" in server.hone("model", "register", folder, "secret", status=2).stderr
    assert canary.files_with_it(Path("home")) == []
