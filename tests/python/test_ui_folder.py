"""`hone ui`: what it finds in a folder, how it follows that, and that it only reads."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from support import models, sweeps
from support.checkpoints import copy_up_to, digests, resume, run_in, running
from support.openapi import untar
from support.program import HONE, PATIENCE_SECONDS, Run, error_of, hone, json_lines, refusal
from support.service import FIXTURES, eventually, stored_home
from support.viewer import viewing

STORED = FIXTURES / "format-1/run"
GRID = {"x": {"type": "categorical", "vals": [3, 1, 2]}}


@pytest.fixture(scope="module")
def keys(train_file, small_bert):
    return train_file, f"model={small_bert}", "trainer.log_every=1", "trainer.metric=loss"


@pytest.fixture(scope="module")
def finished(keys, tmp_path_factory):
    """Tests must not change it."""
    kept = "trainer.max_steps=6", "checkpoint.every=2", "checkpoint.keep_last=9"
    return run_in(tmp_path_factory.mktemp("finished") / "tickets", *keys, *kept)


def by_step(run, name):
    return {record["step"]: record[name] for record in run.records(name)}


def state_of(folder):
    """All that a reader could change, but for times of access."""
    return digests(Path(folder)), {path: path.lstat().st_mtime_ns for path in Path(folder).rglob("*")}


def test_a_plain_run_is_an_experiment_with_one_trial(finished):
    before = state_of(finished.folder.parent)
    with viewing(finished.folder.parent) as viewer:
        me = viewer.get("/me")
        assert (me["role"], me["read_only"], me["folder"]) == ("viewer", True, str(finished.folder.parent))
        trial, view = viewer.shown("tickets", "completed"), viewer.experiments()["tickets"]
        assert (view["reported"], view["metric"], view["smaller_is_better"]) == (
            True,
            "validation_loss",
            True,
        )
        assert view["best"]["metric"] == pytest.approx(min(finished.curve("validation_loss")))
        assert (trial["run"], trial["steps"], trial["ended"]) == (
            str(finished.folder),
            6,
            finished.state["finished"],
        )
        assert viewer.get(f"/experiments/{view['id']}")["config"]["trainer"]["max_steps"] == 6
        assert viewer.curve(trial, "train_loss") == by_step(finished, "train_loss")
        table = viewer.table(metric="train_loss")
        assert [row["latest"] for row in table["rows"]] == [finished.curve("train_loss")[-1:]]
        assert table["experiments"][0]["settings"]["task"] == "classification"

        path = f"/trials/{trial['id']}"
        assert viewer.log(trial) == (finished.folder / "log.txt").read_text()
        assert (
            viewer.get(f"{path}/report")["splits"][0]["rows"] == viewer.get(f"{path}/examples")["total"] > 0
        )
        assert [each["step"] for each in viewer.get(f"{path}/checkpoints")["items"]] == [2, 4, 6]
        ticket = viewer.call("POST", "/tickets", {"path": f"/api/v1{path}/archive"})["ticket"]
        model = untar(viewer.get(f"{path}/archive?under=model&ticket={ticket}", token=""))
        assert model == {f"trial-1-model/{file.name}": file.read_bytes() for file in finished.model.iterdir()}
    assert state_of(finished.folder.parent) == before


def test_runs_are_found_in_nested_folders_but_not_by_links_or_in_hidden_ones(finished):
    for name in ("b", "a/deep/er", ".hidden/run", "b/inside"):
        shutil.copytree(STORED, f"runs/{name}")
    Path("runs/link").symlink_to(finished.folder)
    Path("runs/a/loop").symlink_to(Path("runs").resolve())
    with viewing("runs") as viewer:
        assert {name: view["id"] for name, view in viewer.experiments().items()} == {"a/deep/er": 1, "b": 2}
    with viewing("runs/a/deep/er") as viewer:
        assert list(viewer.experiments()) == ["er"]


def test_a_sweep_is_its_experiment_with_its_trials():
    script = 'echo "x is $x"; report 1 $x; save step-1; report 2 $x'
    sweeps.write_script(script, sweeps.halving(4), name="search", hyperparameters=sweeps.UNIT)
    search = sweeps.sweep(output="runs/50% a?b#c")
    before = state_of("runs")
    with viewing("runs") as viewer:
        (view,) = viewer.experiments().values()
        trials = viewer.trials(view["id"])
        assert (view["name"], view["state"], view["reported"]) == ("search", "completed", False)
        assert (view["best"], trials) == (search.result["best"], search.trials)
        (bracket,) = viewer.get(f"/experiments/{view['id']}/rungs")["brackets"]
        for trial, at_rungs in zip(trials, bracket["trials"], strict=True):
            losses = [trial["hyperparameters"]["x"]] * trial["steps"]
            assert list(viewer.curve(trial, "loss").values()) == at_rungs["values"] == losses
            assert viewer.log(trial) == search.log(trial["id"]) != ""
        code = viewer.get(f"/experiments/{view['id']}/code/file?path=trial.sh")
        assert code == sweeps.FILE.with_name("trial.sh").read_bytes()
    assert state_of("runs") == before


def test_a_sweep_is_followed_as_it_runs():
    sweeps.write_script(
        "report 1 $x; await_gate go; report 2 0.$x", {"name": "grid"}, name="live", hyperparameters=GRID
    )
    Path("runs").mkdir()
    with viewing("runs") as viewer, sweeps.started(output="runs/live") as search:
        first = viewer.shown("live", "running")
        assert eventually(lambda: viewer.curve(first, "loss")) == {1: 3}
        sweeps.open_gate("go")
        search.finish()
        viewer.shown("live", "completed")
        curves = [viewer.curve(trial, "loss") for trial in viewer.trials(first["experiment"])]
        assert curves == [{1: 3, 2: 0.3}, {1: 1, 2: 0.1}, {1: 2, 2: 0.2}]


def test_a_running_sweeps_lock_is_not_tried_at_each_change():
    """Without its lock's file, a try would show the sweep as paused."""
    sweeps.write_script("report 1 1; await_gate go; report 2 1; await_stop", name="live")
    Path("runs").mkdir()
    began = time.monotonic()
    with viewing("runs") as viewer, sweeps.started(output="runs/live"):
        trial = viewer.shown("live", "running")
        Path("runs/live/owner.lock").unlink()
        sweeps.open_gate("go")
        eventually(lambda: viewer.get(f"/trials/{trial['id']}")["steps"] == 2)
        assert viewer.experiments()["live"]["state"] == "running" or time.monotonic() - began > 30


def test_a_sweep_that_was_killed_is_read_without_a_change():
    """Its database's log is left behind, with the last of what it knew."""
    sweeps.write_script(
        "report 1 $x; [ $x = 3 ] || { open_gate second; await_stop; }", {"name": "grid"}, hyperparameters=GRID
    )
    with sweeps.started(output="runs/killed"):
        sweeps.await_gate("second")
    before = state_of("runs")
    with viewing("runs") as viewer:
        assert [trial["hyperparameters"]["x"] for trial in viewer.trials(1)] == [3, 1]
        assert viewer.get("/experiments/1")["state"] == viewer.trials(1)[1]["state"] == "paused"
    assert state_of("runs") == before


def test_a_run_is_followed_from_its_start_and_is_failed_once_its_process_has_gone(keys):
    Path("runs").mkdir()
    run = Run(Path("runs/live"))
    with (
        viewing("runs") as viewer,
        running(*keys, "trainer.max_steps=1000000", f"output={run.folder}") as process,
    ):
        trial = viewer.shown("live", "running")
        seen = eventually(lambda: viewer.curve(trial, "train_loss"))
        eventually(lambda: viewer.get(f"/trials/{trial['id']}")["steps"] > max(seen))
        sample = eventually(lambda: viewer.get(f"/trials/{trial['id']}/profile")["samples"])[0]
        assert sample["memory_bytes"] > 1 << 20 and "gpu" not in sample
        process.kill()
        process.wait()
    assert run.state["status"] == "running"
    with viewing("runs") as viewer:
        assert "process has gone" in viewer.shown("live", "failed")["error"]
        assert viewer.curve(trial, "train_loss").items() >= seen.items()


def test_a_resumed_run_keeps_its_id_and_loses_the_points_that_it_took_back(finished):
    run = copy_up_to(finished, 2, "runs/resumed")
    models.edit_json(run.folder / "run.json", status="canceled")
    with (run.folder / "metrics.jsonl").open("a") as records:
        records.write('{"step": 7, "train_loss": 99, "taken_back": 1}\n')
    with viewing("runs") as viewer:
        trial = viewer.shown("resumed", "canceled")
        assert viewer.curve(trial, "train_loss")[7] == 99
        resume(run)
        resumed = viewer.shown("resumed", "completed")
        assert (resumed["id"], resumed["attempts"]) == (trial["id"], 2)
        assert viewer.curve(trial, "train_loss") == by_step(finished, "train_loss")
        assert "taken_back" not in viewer.get(f"/curves?trial={trial['id']}")["names"]
        assert viewer.get(f"/trials/{trial['id']}")["steps"] == 6


def test_a_deleted_run_goes_and_another_in_its_place_is_a_new_one(finished):
    for name in ("deleted", "kept", "replaced"):
        shutil.copytree(STORED, f"runs/{name}")
    shutil.copytree(finished.folder, "new")
    with viewing("runs") as viewer:
        deleted, replaced = (viewer.shown(name, "completed") for name in ("deleted", "replaced"))
        assert viewer.curve(replaced, "train_loss") == by_step(Run(STORED), "train_loss")
        Path("runs/replaced").rename("old")
        Path("new").rename("runs/replaced")
        shutil.rmtree("runs/deleted")
        eventually(
            lambda: all(viewer.request("GET", f"/trials/{t['id']}")[0] == 404 for t in (deleted, replaced))
        )
        assert viewer.curve(viewer.shown("replaced", "completed"), "train_loss") == by_step(
            finished, "train_loss"
        )
        assert sorted(viewer.experiments()) == ["kept", "replaced"]
    assert digests(Path("old")) == digests(Path("runs/kept")) == digests(STORED)


def test_damaged_and_foreign_folders_do_not_hide_the_others():
    state = Run(STORED).state
    odd = {key: [1] for key in ["started", "finished", "steps", "attempt", "error", "metrics", "name"]}
    files = {
        "cut/run.json": json.dumps(state)[:50],
        "foreign/run.json": '{"accuracy": 1}',
        "list/run.json": "[]",
        "newer/run.json": json.dumps(state | {"format_version": 1000}),
        "bad-config/config.yaml": "a: [",
        "odd/run.json": json.dumps(state | odd),
        "odd/metrics.jsonl": 'no record\n{"step": 1, "train_loss": 2}\n{"step": 2, "train',
    }
    for path, text in files.items():
        shutil.copytree(STORED, Path("runs", path).parent, dirs_exist_ok=True)
        Path("runs", path).write_text(text)
    for name, file, text in [
        ("garbled", "hone.db", "x" * 5000),
        ("empty", "hone.db", ""),
        ("home", "home.json", "{"),
    ]:
        stored_home("sweep-1", f"runs/{name}")
        Path("runs", name, file).write_text(text)
    with viewing("runs") as viewer:
        assert list(viewer.experiments()) == ["odd"]
        assert viewer.curve(viewer.shown("odd", "completed"), "train_loss") == {1: 2}
        warned = dict(re.findall(r"runs/([\w-]+) is left out: (.*)", viewer.messages.read_text()))
        assert (
            warned.keys() >= {"newer", "bad-config", "garbled", "empty", "home"} and "foreign" not in warned
        )
        assert "newer Hone" in warned["newer"]
        shutil.copy(STORED / "run.json", "runs/cut")
        assert viewer.shown("cut", "completed")["steps"] == state["steps"]


def test_what_an_earlier_hone_stored_is_shown():
    for name in ("format-1", "checkpoint-1", "report-1"):
        shutil.copytree(FIXTURES / name, f"runs/{name}")
    stored_home("sweep-1", "runs/sweep")
    stored_home("server-1", "runs/server")
    before = state_of("runs")
    with viewing("runs") as viewer:
        views = viewer.experiments()
        (search,) = (views.pop(name) for name in list(views) if not views[name]["reported"])
        assert sorted(views) == ["checkpoint-1/resumed", "checkpoint-1/run", "format-1/run", "report-1/run"]
        for name in views:
            run = Run(Path("runs", name))
            assert viewer.curve(viewer.shown(name, run.state["status"]), "train_loss") == by_step(
                run, "train_loss"
            )
        trials = viewer.trials(search["id"])
        assert (search["state"], [trial["state"] for trial in trials]) == ("paused", ["completed", "paused"])
        for number, trial in enumerate(trials, 1):
            assert viewer.curve(trial, "loss") == by_step(
                Run(Path(f"runs/sweep/trials/{number}/run")), "loss"
            )

        old, new = (
            f"/trials/{viewer.shown(f'{name}/run', 'completed')['id']}" for name in ("format-1", "report-1")
        )
        assert (viewer.get(old)["has_report"], viewer.get(f"{old}/profile")["samples"]) == (False, [])
        assert viewer.get(f"{old}/examples")["total"] == len(Run(STORED).predictions("validation"))
        assert viewer.get(f"{new}/report") == json.loads(Path("runs/report-1/run/report.json").read_text())
        samples = json_lines(Path("runs/report-1/run/profile.jsonl").read_text())
        shown = viewer.get(f"{new}/profile")["samples"]
        assert (
            [(s["cpu"], s["memory_bytes"]) for s in shown]
            == [(s["cpu"], s["memory_bytes"]) for s in samples]
            != []
        )
    assert state_of("runs") == before


def test_it_serves_only_what_shows_runs_and_only_with_its_token():
    shutil.copytree(STORED, "runs/a")
    with viewing("runs") as viewer, viewing("runs") as other:
        shows = r"GET /(experiments|trials|curves|trial-table|me)\b(?!.*/pod/).*|POST /tickets"
        for route in viewer.description.operations.keys() - {"GET /health", "GET /openapi.json"}:
            method, path = re.sub(r"{\w+}", "1", route).split()
            statuses = [viewer.request(method, path, token=token)[0] for token in (None, "", other.token)]
            if re.fullmatch(shows, route):
                assert statuses[0] in (200, 400, 404) and statuses[1:] == [401, 401], route
            else:
                assert statuses == [403] * 3, route
        viewer.get("/me", headers={"Host": "other.example"}, status=403)
        viewer.get("/me", headers={"Origin": other.url}, status=403)
        assert viewer.fetch("/").status == 200 and viewer.token.encode() not in viewer.fetch("/").body
        assert "--port" in error_of(hone("ui", "--port", viewer.port, "--no-browser", status=2))


def test_a_folder_that_is_not_there_is_refused():
    assert "typo is not a folder" in refusal("ui", "typo", "--no-browser")


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGHUP], ids=["ctrl-c", "hangup"])
def test_the_browser_gets_the_token_from_a_private_file_that_goes_with_the_rest(tmp_path, how):
    Path("browser").write_text('#!/bin/sh\nprintf "%s\\n" "$@" > words.part; mv words.part words\n')
    Path("browser").chmod(0o755)
    Path("tmp").mkdir()
    variables = os.environ | {"BROWSER": str(tmp_path / "browser"), "TMPDIR": str(tmp_path / "tmp")}
    with subprocess.Popen(
        [HONE, "ui"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=variables
    ) as ui:
        try:
            address = ui.stdout.readline().strip()
            assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=\w{32,}", address)
            eventually(Path("words").exists)
            (page,) = map(Path, Path("words").read_text().splitlines())
            assert (
                urlsplit(address).query.removeprefix("token=") not in str(page)
                and address in page.read_text()
            )
            assert (page.stat().st_mode & 0o077, page.parent.parent) == (0, tmp_path / "tmp")
            ui.send_signal(how)
            assert "no runs" in ui.communicate(timeout=PATIENCE_SECONDS)[1]
        finally:
            ui.kill()
    assert (list(Path("tmp").iterdir()), Path("runs").exists()) == ([], False)
