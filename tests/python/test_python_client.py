"""hone.Client, against a real server; and against a mock for what that one never does."""

import contextlib
import json
import math
import os
import random
import subprocess
import sys
import threading
from datetime import UTC, datetime
from pathlib import Path

import pytest
from support import hub, program
from support.service import eventually
from support.trials import gated_service, log_of

import hone
from hone.client import ServerError, _connection
from hone.engine import EngineError

pytestmark = pytest.mark.filterwarnings("ignore:without code=")


@pytest.fixture
def service(monkeypatch):
    with gated_service("--slots", 1) as service:
        for name in ("HONE_SERVER", "HONE_TOKEN", "XDG_CONFIG_HOME"):
            monkeypatch.setenv(name, service.client_variables()[name])
        monkeypatch.setenv("HONE_BIN", str(program.HONE))
        yield service


def files_in(folder):
    found = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): (path.read_bytes(), os.access(path, os.X_OK)) for path in found}


def test_a_search_from_its_start_to_the_registry(service, monkeypatch):
    monkeypatch.setattr(_connection, "_PAGE", 2)
    client = hone.Client()
    service.open_gate()
    config = service.config(trials=3, variables=["SAVES=1"])
    experiment = client.create_experiment(config, {"name": "é & more", "searcher.metric": "loss"}).wait()
    assert (
        repr(experiment) == "<Experiment 1 'é & more': completed; trials 3 completed; best loss 0 (trial 1)>"
    )
    assert experiment.created <= experiment.ended <= datetime.now(UTC)
    assert client.experiments(name="É & m".lower()) == [experiment] and not client.experiments(state="failed")
    assert client.experiments()[0].config["searcher"]["name"] == "grid"

    trials = experiment.trials(best_first=True)
    assert trials.to_pandas().to_dict("list") == {
        "id": [1, 2, 3],
        "state": ["completed"] * 3,
        "steps": [3] * 3,
        "metric": [0, 1, 2],
        "x": [0, 1, 2],
    }
    assert repr(trials[1]) == "<Trial 2 completed, 3 steps, metric 1, {'x': 1}>"
    assert trials[0].metrics() == [{"step": n, "loss": abs(n - 2), "double": 2 * n} for n in (1, 2, 3)]
    frame = experiment.metrics("loss").to_pandas()
    assert frame.pivot(index="step", columns="trial", values="loss").loc[2].tolist() == [0, 1, 2]
    assert (trials[0].logs(), trials[0].logs(tail=1)) == (log_of(3), "step 3\n")

    assert len(experiment.checkpoints()) == 6
    checkpoint = client.checkpoint("1/step-3")
    assert (checkpoint.step, checkpoint.metric, repr(checkpoint)) == (3, 1, "<Checkpoint 1/step-3: 1>")
    assert (checkpoint.download() / "state.json").read_text() == "3\n"
    assert (experiment.download("deep/best") / "state.json").read_text() == "2\n"
    assert checkpoint.download() == Path("trial-1-step-3").resolve()
    with pytest.raises(FileExistsError, match="best is in the way"):
        checkpoint.download("deep/best")

    best = client.register(experiment, "net", aliases="prod", comment="first")
    last = client.register(checkpoint, "net")
    checkpoint.delete()
    model = client.model("net").set_alias("new", 2)
    assert repr(model) == "<Model net: latest 2, new 2, prod 1>" and client.models() == [model]
    assert model.versions() == [last, best] and model.version("prod").reference == "registry:net@1"
    Path("empty").mkdir()
    assert (last.download("empty") / "state.json").read_text() == "3\n"
    assert model.remove_alias("prod").aliases == {"new": 2}
    last.delete()
    assert model.refresh().latest == 1
    with pytest.raises(LookupError, match="no checkpoint 'step-3'"):
        client.checkpoint("1/step-3")

    assert experiment.archive().archived and not client.experiments()
    assert client.experiments(archived=None) == [experiment.unarchive()]
    experiment.delete()
    model.delete()
    assert client.experiments() == client.models() == []


def test_steering_and_following_across_a_restart(service):
    client = hone.Client()
    experiment = client.create_experiment(service.config(), paused=True)
    with pytest.raises(TimeoutError, match="experiment 1 is still paused after 0 s"):
        experiment.wait(0)
    with pytest.raises(LookupError, match="no best trial"):
        experiment.download()
    assert experiment.set({"resources.priority": 7}, labels=["a"]).config["resources"]["priority"] == 7
    experiment.activate()
    service.at_gate(1)
    experiment.pause()
    eventually(lambda: experiment.refresh().state == "paused")
    assert experiment.cancel().wait().state == "canceled"
    experiment.continue_()
    service.at_gate(1, 2)
    client.trial(1).kill()
    assert experiment.wait().trials(state="canceled") == [client.trial(1)]

    experiment.continue_()
    service.at_gate(1, 3)
    lines = client.trial(1).follow_logs()
    assert next(lines) == "step 1"
    service.stop()
    service.open_gate()
    starter = threading.Thread(target=service.start)
    starter.start()
    assert experiment.wait().state == "completed"
    starter.join()
    assert list(lines) == ["step 2", "step 3"]


def test_a_long_log_a_long_curve_and_numbers_that_are_not_finite(service):
    script = """seq 300000; seq 1500 | sed 's/.*/{"step": &, "a": 1}/' > $HONE_RUN/metrics.jsonl
    echo '{"step": 2, "loss": NaN, "b&c": "-Infinity"}' >> $HONE_RUN/metrics.jsonl"""
    experiment = hone.Client().create_experiment({"entrypoint": script, "searcher.metric": "loss"})
    (trial,) = experiment.wait().trials()
    assert trial.logs().split() == [str(n) for n in range(1, 300001)]
    assert len(trial.metrics()) == 1500 and math.isnan(trial.metrics()[1]["loss"])
    assert trial.metrics("b&c") == [{"step": 2, "b&c": -math.inf}]


def test_the_snapshot_and_the_origin_are_the_commands(service):
    draw = random.Random(0)
    names = ["a", "b.py", "c.pyc", "data", "é x", "[a]", "__pycache__", ".venv"]
    for depth in (4, 3, 2, 1) * 40:
        with contextlib.suppress(OSError):
            path = Path("code", *draw.choices(names, [9, 3, 1, 2, 9, 2, 1, 1], k=depth + 1))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(str(path))
            path.chmod(draw.choice([0o644, 0o755]))
    Path("code/.detignore").write_text("# no\n*.py\n!/a/**/b.py\ndata/\n/é x/a \n\\[a]\n**/a/[^b-z]\r\n")
    Path("code/link").symlink_to("/etc")
    Path("code/run").mkdir()
    Path("code/run/run.json").touch()
    Path("code/one").write_text("1")
    os.link("code/one", "code/two")
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    for words in (["init", "-q"], ["add", "one"], [*identity, "commit", "-qm", "Start"]):
        subprocess.run(["git", "-C", "code", *words], check=True)
    Path("code/one").write_text("2")
    Path("search.json").write_text(json.dumps(service.config()))
    Path("search.yaml").symlink_to("search.json")

    with pytest.warns(UserWarning, match="link is a link"):
        own = hone.Client().create_experiment("search.json", code="code", paused=True)
    theirs = service.json("experiment", "create", "search.yaml", "code", "--paused")
    snapshot = files_in(service.home / "code/2")
    assert files_in(service.home / "code/1") == snapshot and 10 < len(snapshot) < 80
    assert service.get("/experiments/1")["origin"] == theirs["origin"]
    assert service.get("/experiments/1")["name"] == theirs["name"] == "search"
    assert theirs["origin"]["git"]["changed"] == ["one"]
    assert files_in(own.download_code()).keys() == snapshot.keys()


PROGRAM = """
entrypoint: echo ${HOME}
searcher: {metric: loss, name: single}
data: &base {rate: 1e-4, ten: 010, word: no, truth: True, quoted: "3", none: ~, day: 2024-01-02, half: .5}
hyperparameters:
  <<: *base
  word: [1:30, 0x10, +3, 1_000, .inf]
  a.b: 1
"""
BUILT_IN = """
model: minilm
trainer.epochs: 2
data: {train: a.csv, label_names: [01, 1.10, true]}
hyperparameters:
  trainer.learning_rate: {type: categorical, vals: [1e-4, 3e-5]}
"""


@pytest.mark.parametrize("text", [PROGRAM, BUILT_IN], ids=["program", "built-in"])
def test_a_file_is_read_as_the_command_reads_it(service, text, monkeypatch):
    Path("search.yaml").write_text(text)
    keys = {"description": "${a} \\", "resources.priority": 3}
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "yaml", None)
        by_engine = hone.Client().create_experiment("search.yaml", keys, paused=True)
    monkeypatch.setenv("HONE_BIN", "absent")
    by_python = hone.Client().create_experiment("search.yaml", keys, paused=True)
    assert by_python.config["description"] == "${a} \\"
    if text is BUILT_IN:  # which the command alone takes for a group
        by_engine.set({"model.model_name": "minilm"})
    assert by_python.config == by_engine.config


def test_a_composed_file_needs_the_engine_and_a_broken_one_names_its_line(service, monkeypatch):
    client = hone.Client()
    Path("search.yaml").write_text("defaults: [{model: bert}]\ndata: {train: a.csv}\nname: ${data.train}\n")
    assert client.create_experiment("search.yaml", paused=True).name == "a.csv"
    monkeypatch.setenv("HONE_BIN", "absent")
    with pytest.raises(EngineError, match=r"search\.yaml, since it has a defaults list"):
        client.create_experiment("search.yaml")
    for text, message in [
        ("a: 1\na: 2", "yaml:2: 'a' is given twice"),
        ("a: &b [*b]", "cycle"),
        ("a: [", "not valid YAML"),
        ("- a", "no experiment file"),
    ]:
        Path("search.yaml").write_text(text)
        with pytest.raises(ValueError, match=message):
            client.create_experiment("search.yaml")


def test_groups_and_short_forms_lose_nothing_to_the_keys_on_top(service, monkeypatch):
    client = hone.Client()
    config = {"model": "bert", "data": {"train": "a.csv"}, "description": "${a}"}
    config["hyperparameters"] = {"trainer.learning_rate": {"type": "categorical", "vals": [1e-4, 3e-5]}}
    found = client.create_experiment(config, {"model.dropout": 0.25}, paused=True).config
    assert found["model"] == {"model_name": "google-bert/bert-base-uncased", "dropout": 0.25}
    assert (found["description"], found["hyperparameters"]) == ("${a}", config["hyperparameters"])
    assert (
        client.create_experiment(config, {"trainer": "cpu"}, paused=True).config["trainer"]["device"] == "cpu"
    )
    monkeypatch.setenv("HONE_BIN", "absent")
    with pytest.raises(EngineError, match=r"sets both model and model\.dropout"):
        client.create_experiment(config, {"model": {"dropout": 0.25}})


def test_a_folder_is_registered_unless_it_is_compliant_and_damage_is_found(service):
    client = hone.Client()
    Path("run/model/inner").mkdir(parents=True)
    Path("run/model/inner/weights é").write_bytes(bytes(range(256)) * 5000)
    Path("run/run.json").write_text('{"steps": 3}')
    version = client.register("run", "net")
    assert version.lineage["run"] == {"steps": 3}
    assert files_in(version.download()) == files_in("run/model")

    (kept,) = service.home.glob("registry/*/inner/*")
    kept.chmod(0o644)
    kept.write_bytes(kept.read_bytes()[::-1])
    before = sorted(os.listdir())
    with pytest.raises(ServerError, match="weights é' is not the file"):
        version.download("again")
    assert sorted(os.listdir()) == before

    Path("run/run.json").write_text('{"compliant": true}')
    with pytest.raises(ValueError, match=r"logging\.compliant"):
        client.register("run/model", "net")


def test_refusals_warnings_and_the_kept_token(service, monkeypatch):
    client = hone.Client()
    with pytest.raises(ServerError, match=r"^there is no experiment 9\.$") as raised:
        client.experiment(9)
    assert raised.value.status == 404
    with pytest.raises(ServerError, match=r"searcher\.metric"):
        client.create_experiment({"entrypoint": "true"})
    with pytest.warns(UserWarning, match="a trial needs 2 slots"):
        client.create_experiment(service.config(slots=2))
    with pytest.raises(ValueError, match="cannot be an id or a name"):
        client.model("../experiments")

    service.call("POST", "/users", {"name": "ada", "role": "viewer", "password": "long enough"})
    monkeypatch.delenv("HONE_TOKEN")
    with pytest.raises(ServerError, match="hone user login"):
        hone.Client().experiments()
    service.hone("user", "login", "ada", token="", stdin="long enough\n")
    monkeypatch.setenv("http_proxy", "http://[")  # which no request to this machine may use
    viewer = hone.Client(service.url.removeprefix("http://") + "/")
    assert repr(viewer) == f"<Client of {service.url}>"
    with pytest.raises(ServerError, match="ada is a viewer"):
        viewer.experiments()[0].kill()
    assert hone.Client(token=service.token).experiment(1).kill().wait().state == "canceled"


@pytest.mark.parametrize(
    ("path", "answer", "message"),
    [
        ("../outside", (200, {}, b"abc"), "leaves its folder"),
        ("a//b", (200, {}, b"abc"), "leaves its folder"),
        ("a", (200, {"Content-Length": 3}, b"ab"), "cut short"),
        ("a", (200, {}, b"ab"), "not the file"),
        ("a", (302, {"Location": "/elsewhere"}, b""), "status 302"),
        ("a", (502, {}, b"<html>"), "status 502"),
    ],
)
def test_a_bad_download_leaves_nothing(path, answer, message):
    listing = {"id": 1, "under": "model", "files": [{"path": path, "size": 3}]}
    mock = hub.Server(
        lambda request: answer if "/file?" in request.path else (200, {}, json.dumps(listing).encode())
    )
    with contextlib.closing(mock), pytest.raises(ServerError, match=message):
        hone.Client(mock.url, "token").trial(1).download("copy")
    assert os.listdir() == []
    assert all(request.path.startswith("/api/v1/") for request in mock.requests)


def test_what_is_no_server_is_named():
    mock = hub.Server(lambda request: (200, {}, b"<html>"))
    with contextlib.closing(mock), pytest.raises(ServerError, match="does not answer as Hone does"):
        hone.Client(mock.url, "token").models()
    with pytest.raises(ValueError, match="no server's address"):
        hone.Client("file:///tmp")
