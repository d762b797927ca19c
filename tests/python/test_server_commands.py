"""The verbs of experiment, trial, checkpoint, job and slot, as typed."""

import json
import re
import shutil
from pathlib import Path

import pytest
import yaml
from support.program import error_of, execute, json_lines
from support.service import eventually, running_service
from support.trials import gated_service, log_of, write_config

VERBS = {
    "experiment": "create check report list describe config list-trials list-checkpoints logs wait pause "
    "activate cancel kill continue set archive unarchive delete download",
    "trial": "describe logs metrics download cancel kill",
    "checkpoint": "list describe download delete",
    "model": "register list list-versions describe alias unalias download delete",
    "job": "list update usage",
    "slot": "list enable disable",
}
KEEP_ALL = {"checkpoint_storage": {"save_trial_latest": 9}}


@pytest.fixture
def server():
    with gated_service("--slots", 2) as server:
        yield server


@pytest.fixture(scope="module")
def ended(tmp_path_factory):
    """Experiment 1 has two completed trials, and 2 has failed. Tests must not change them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("ended"))
        with gated_service("--slots", 2) as server:
            patch.undo()
            server.open_gate()
            server.open_gate(3, status=5)
            server.wait(server.submit(trials=2, name="Pair", variables=["SAVES=1"], **KEEP_ALL))
            server.wait(server.submit(name="broken", max_restarts=0))
            yield server


def rows(result):
    return [line.split() for line in result.stdout.splitlines()]


def ids(items):
    return [item["id"] for item in items]


def files_in(folder):
    files = [path for path in Path(folder).rglob("*") if path.is_file()]
    return {str(path.relative_to(folder)): path.read_text() for path in files}


def git(*arguments):
    identity = ["-c", "user.name=Ada", "-c", "user.email=ada@example.com", "-c", "commit.gpgsign=false"]
    return execute("git", "-C", "code", *identity, *arguments).stdout.strip()


def test_create_composes_the_file_and_can_start_paused(server):
    file = write_config(server.config(name="first"))
    created = server.hone("experiment", "create", file, "name=second", "resources.priority=7", "--paused")
    assert created.stdout == "Created experiment 1\n"
    assert "empty folder" in created.stderr
    server.waits(1, "paused")
    view = server.json("experiment", "describe", 1)
    assert (view["name"], view["state"], view["trials"]) == ("second", "paused", [])
    assert view["config"]["resources"]["priority"] == 7
    assert "still paused" in error_of(server.hone("experiment", "wait", 1, "--timeout", 0, status=1))

    server.open_gate()
    assert server.hone("experiment", "activate", 1).stdout == "Activated experiment 1\n"
    assert server.json("experiment", "wait", 1)["state"] == "completed"


@pytest.mark.parametrize(("status", "state"), [(0, "completed"), (1, "failed")])
def test_create_follows_to_the_end_and_gives_its_outcome(server, status, state):
    server.open_gate(status=status)
    file = write_config(server.config(max_restarts=0))
    text = server.hone("experiment", "create", file, "-f", status=status)
    assert text.stdout.startswith("[trial 1] step 1\n[trial 1] step 2\n[trial 1] step 3\n")
    assert ["state", state] in rows(text)
    as_json = server.hone("experiment", "create", file, "-f", "--json", status=status)
    assert json.loads(as_json.stdout)["state"] == state
    assert json.loads(as_json.stdout)["name"] == Path(file).stem
    assert "[trial 2] step 3" in as_json.stderr


def test_the_snapshot_the_git_state_and_the_environment_are_kept(server):
    kept = {".detignore": "*.bin\n", "sub/words.txt": "as submitted\n", "run.sh": "cat sub/words.txt\n"}
    Path("code/sub").mkdir(parents=True)
    for name, text in {**kept, "big.bin": "1", "sub/words.txt": "as committed\n"}.items():
        Path("code", name).write_text(text)
    git("init")
    git("add", ".")
    git("commit", "-m", "Begin")
    commit = git("rev-parse", "HEAD")
    Path("code/sub/words.txt").write_text("as submitted\n")
    file = write_config(server.config(entrypoint="sh run.sh"))
    origin = server.json("experiment", "create", file, "code", "--paused")["origin"]
    shutil.rmtree("code")

    assert (origin["git"]["commit"], origin["git"]["changed"]) == (commit, ["sub/words.txt"])
    assert origin["environment"]["system"].startswith("Linux")
    assert origin["environment"]["hone"] in server.hone("--version").stdout
    assert f"pytest-{pytest.__version__}" in origin["environment"]["python"]["packages"]
    server.hone("experiment", "activate", 1)
    assert ["commit", commit] in rows(server.hone("experiment", "wait", 1))
    assert server.log(1) == "as submitted\n"
    assert server.hone("experiment", "download", 1, "--code").stdout == "experiment-1-code\n"
    assert files_in("experiment-1-code") == kept


def test_experiments_are_listed_from_the_newest_and_narrowed(ended):
    assert ids(ended.json("experiment", "list")) == ids(ended.json("e", "ls")) == [2, 1]
    assert ids(ended.json("experiment", "list", "--state", "failed")) == [2]
    assert ids(ended.json("experiment", "list", "--name", "pai", "--owner", "admin")) == [1]
    assert ended.hone("experiment", "list", "--owner", "ada").stdout == "There are none.\n"
    assert [row[:5] for row in rows(ended.hone("experiment", "list"))] == [
        ["id", "name", "state", "owner", "trials"],
        ["2", "broken", "failed", "admin", "failed=1"],
        ["1", "Pair", "completed", "admin", "completed=2"],
    ]


def test_an_experiment_shows_its_trials_and_config(ended):
    view = ended.json("experiment", "describe", 1)
    assert (view["best"]["id"], view["best"]["metric"], view["metric"]) == (1, 0, "loss")
    assert ended.json("experiment", "list-trials", 1) == view["trials"] == ended.trials(1)
    table = ended.hone("experiment", "list-trials", 1)
    assert rows(table) == [
        ["trial", "state", "steps", "loss", "x"],
        ["1", "completed", "3", "0", "0"],
        ["2", "completed", "3", "1", "1"],
    ]
    assert ended.hone("experiment", "describe", 1).stdout.endswith(table.stdout)
    assert "exited with status 5" in ended.hone("experiment", "wait", 2, status=1).stdout
    assert ended.json("experiment", "config", 1) == view["config"]
    assert yaml.safe_load(ended.hone("experiment", "config", 1).stdout) == view["config"]


def test_a_trial_shows_its_facts_and_metrics(ended):
    assert ended.json("trial", "describe", 2) == ended.trials(1)[1] | {
        "compliant": False,
        "has_report": False,
    }
    assert ["hyperparameters", "x=1"] in rows(ended.hone("t", "describe", 2))
    records = [{"step": step, "loss": abs(step - 2), "double": 2 * step} for step in (1, 2, 3)]
    assert json_lines(ended.hone("trial", "metrics", 1).stdout) == records
    assert ended.json("trial", "metrics", 1) == records
    assert ended.json("trial", "metrics", 1, "--name", "double")[-1] == {"step": 3, "double": 6}


def test_logs_come_whole_or_as_a_tail(ended):
    assert ended.hone("trial", "logs", 1).stdout == log_of(3)
    for tail, text in ((0, ""), (2, "step 2\nstep 3\n"), (50, log_of(3))):
        assert ended.json("trial", "logs", 1, "--tail", tail) == {"text": text}
    assert ended.hone("experiment", "logs", 1, "--tail", 1).stdout == "[trial 1] step 3\n[trial 2] step 3\n"
    assert ended.json("experiment", "logs", 1)["text"].count("\n") == 6


def test_logs_and_metrics_are_followed_live(server):
    server.at_gate(server.submit(trials=3))
    with (
        server.beside("experiment", "logs", 1, "-f") as logs,
        server.beside("trial", "metrics", 1, "-f") as metrics,
    ):
        first = logs.stdout.readline()
        assert first.endswith("step 1\n")
        server.open_gate()
        expected = [f"[trial {trial}] step {step}\n" for trial in (1, 2, 3) for step in (1, 2, 3)]
        assert sorted([first, *logs.stdout]) == expected
        assert [record["step"] for record in json_lines(metrics.stdout.read())] == [1, 2, 3]
        assert (logs.wait(), metrics.wait()) == (0, 0)


def test_checkpoints_are_listed_with_their_scores(ended):
    listed = ended.json("checkpoint", "list", 1)
    assert ids(listed) == [f"{trial}/step-{step}" for trial in (1, 2) for step in (1, 2, 3)]
    assert [checkpoint["metric"] for checkpoint in listed] == [1, 0, 1, 2, 1, 2]
    assert ended.json("experiment", "list-checkpoints", 1) == listed
    assert ended.json("checkpoint", "list", "--trial", 2) == listed[3:]
    assert rows(ended.hone("c", "list", 1))[:2] == [
        ["id", "step", "metric", "bytes"],
        ["1/step-1", "1", "1", "2"],
    ]
    assert ended.json("checkpoint", "describe", "1/step-2")["files"] == [{"path": "state.json", "size": 2}]
    assert ["state.json", "2"] in rows(ended.hone("checkpoint", "describe", "1/step-2"))


def test_downloads_give_the_best_checkpoint_or_what_is_named(ended):
    assert ended.hone("experiment", "download", 1).stdout == "experiment-1\n"
    assert ended.json("trial", "download", 2) == {"folder": "trial-2", "files": 1}
    assert files_in("experiment-1") == files_in("trial-2") == {"state.json": "2\n"}
    ended.hone("checkpoint", "download", "2/step-3")
    assert files_in("trial-2-step-3") == {"state.json": "3\n"}
    ended.hone("trial", "download", 2, "--all", "-o", "whole")
    assert files_in("whole") == files_in(ended.trial(2, "run")[0])
    assert "in the way" in error_of(ended.hone("experiment", "download", 1, "-o", "whole", status=2))


def test_a_checkpoint_is_deleted_once_its_trial_has_ended(server):
    server.at_gate(server.submit(variables=["SAVES=1"], **KEEP_ALL))
    assert "has not ended" in error_of(server.hone("checkpoint", "delete", "1/step-1", status=2))
    server.open_gate()
    server.wait(1)
    assert server.hone("checkpoint", "delete", "1/step-1", "1/step-3").stdout == "Deleted 2 checkpoints\n"
    assert ids(server.json("checkpoint", "list", 1)) == ["1/step-2"]


def test_paused_trials_save_give_up_their_slots_and_resume(server):
    for _ in range(2):
        server.at_gate(server.submit(max_restarts=0))
    assert server.hone("experiment", "pause", 1, 2).stdout == "Pausing experiment 1\nPausing experiment 2\n"
    for experiment in (1, 2):
        assert server.wait(experiment, ["paused"])["trial_counts"] == {"paused": 1}
    assert server.holders() == [None, None]
    server.open_gate()
    assert ids(server.json("experiment", "activate", 1, 2)) == [1, 2]
    for each in (1, 2):
        assert server.wait(each)["state"] == "completed"
        assert server.trial(each, "attempts", "restarts") == (2, 0)
        assert server.log(each) == log_of(3)


@pytest.mark.parametrize("noun", ["experiment", "trial"])
def test_cancel_lets_a_trial_save_and_kill_does_not(server, noun):
    for _ in range(2):
        server.at_gate(server.submit())
    with server.saving_slowly():
        assert server.hone(noun, "cancel", 1).stdout == f"Canceling {noun} 1\n"
        assert server.json(noun, "kill", 2)["id"] == 2
        assert server.json("experiment", "wait", 2, status=1)["state"] == "canceled"
        assert server.get("/experiments/1")["state"] == "running"
    assert server.wait(1)["trial_counts"] == {"canceled": 1}
    assert [ids(server.json("checkpoint", "list", each)) for each in (1, 2)] == [["1/step-1"], []]


def test_a_search_goes_on_without_a_canceled_trial(server):
    server.at_gate(server.submit(trials=3))
    server.hone("trial", "cancel", 1)
    server.at_gate(3)
    server.open_gate()
    view = server.wait(1)
    assert (view["state"], view["trial_counts"]) == ("completed", {"canceled": 1, "completed": 2})


def test_continue_takes_up_canceled_and_failed_trials_and_adds_more(server):
    searcher = {"name": "random", "metric": "loss", "max_trials": 3}
    server.submit(trials=3, searcher=searcher, max_restarts=0, variables=["SAVES=1"])
    server.open_gate(1)
    server.open_gate(2, status=1)
    server.at_gate(3)
    eventually(lambda: server.get("/experiments/1")["trial_counts"].keys() >= {"completed", "failed"})
    assert "has not ended" in error_of(server.hone("experiment", "continue", 1, status=2))
    server.hone("experiment", "cancel", 1)
    assert server.wait(1)["trial_counts"] == {"completed": 1, "failed": 1, "canceled": 1}

    server.open_gate(2)
    server.open_gate()
    assert "seed" in error_of(server.hone("experiment", "continue", 1, "seed=9", status=2))
    assert (
        server.hone("experiment", "continue", 1, "searcher.max_trials=4").stdout
        == "Continuing experiment 1\n"
    )
    assert server.wait(1)["trial_counts"] == {"completed": 4}
    began_at = [[start["step"] for start in server.starts(trial)] for trial in (1, 2, 3, 4)]
    assert began_at == [[0], [0, 3], [0, 1], [0]]


def test_set_changes_names_and_retention_and_not_the_trials(server):
    server.open_gate()
    server.wait(server.submit(variables=["SAVES=1"], **KEEP_ALL))
    view = server.json("experiment", "set", 1, "name=renamed", "labels=[a,b]", "description=Why")
    assert (view["name"], view["labels"], view["config"]["description"]) == ("renamed", ["a", "b"], "Why")
    changed = server.hone("experiment", "set", 1, "checkpoint_storage.save_trial_latest=0")
    assert changed.stdout == "Changed experiment 1\n"
    assert ids(server.json("checkpoint", "list", 1)) == ["1/step-2"]
    refused = server.hone("experiment", "set", 1, "hyperparameters.x=5", status=2)
    assert "hyperparameters.x" in error_of(refused)


def test_archive_hides_and_delete_goes_by_ids_or_in_bulk(server):
    server.open_gate()
    server.open_gate(4, status=1)
    for _ in range(4):
        server.wait(server.submit(max_restarts=0))
    server.submit(paused=True)
    assert ids(server.json("experiment", "archive", 1, 2, 3)) == [1, 2, 3]
    assert server.hone("experiment", "unarchive", 3).stdout == "Unarchived experiment 3\n"
    assert ids(server.json("experiment", "list")) == [5, 4, 3]
    assert "--yes" in error_of(server.hone("experiment", "delete", "--archived", status=2))
    assert ids(server.json("experiment", "list", "--all")) == [5, 4, 3, 2, 1]

    assert ids(server.json("experiment", "delete", "--archived", "--yes")) == [2, 1]
    assert server.hone("experiment", "delete", "--state", "failed", "-y").stdout == "Deleted experiment 4\n"
    assert "has not ended" in error_of(server.hone("experiment", "archive", 5, status=2))
    partly = server.hone("experiment", "delete", 5, 3, status=2)
    assert partly.stdout == "Deleted experiment 3\n"
    assert "experiment 5 has not ended" in error_of(partly)
    assert ids(server.json("experiment", "list", "--all")) == [5]
    assert list((server.home / "trials").iterdir()) == []
    assert server.submit(paused=True) == 6


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("experiment descibe 1", "Did you mean describe?"),
        ("experiment describe", "Usage: hone experiment describe ID"),
        ("experiment describe one", "no id"),
        ("experiment describe 1 2", "unexpected argument"),
        ("experiment describe 9", "experiment 9"),
        ("experiment wait 9", "experiment 9"),
        ("experiment logs 9 -f", "experiment 9"),
        ("experiment kill 9", "experiment 9"),
        ("experiment list --state done", "completed"),
        ("experiment list --nope", "--nope"),
        ("experiment create missing.yaml", "missing.yaml"),
        ("experiment pause 1", "has ended"),
        ("experiment set 1", "give the keys"),
        ("experiment set 1 resources.priorty=3", "priorty"),
        ("experiment delete", "give ids"),
        ("experiment download 2", "no best trial"),
        ("trial logs 9", "trial 9"),
        ("trial logs 1 --tail many", "--tail"),
        ("trial download 3", "trial 3"),
        ("checkpoint describe step-1", "7/step-000030"),
        ("checkpoint describe 1/step-9", "step-9"),
        ("checkpoint download 1/step-9", "step-9"),
        ("checkpoint delete 1/step-9", "step-9"),
        ("job update 1", "--priority"),
        ("job update 1 --priority 100", "99"),
        ("job update 1 --weight 0", "weight"),
        ("slot disable 2", "slot 2"),
    ],
)
def test_a_mistake_gets_one_clear_message(ended, line, message):
    result = ended.hone(*line.split(), status=2)
    assert message in error_of(result)
    assert result.stdout == ""


def test_a_servers_url_loses_its_last_slash():
    """Pods put the routes after it."""
    with running_service("home", "--slots", 0, "--url", "http://hone.invalid:8080/") as server:
        assert server.url == "http://hone.invalid:8080"


def test_a_client_says_how_to_reach_a_server_that_is_down(server):
    server.stop()
    message = error_of(server.hone("experiment", "list", status=1))
    assert server.url in message
    assert "HONE_SERVER" in message


@pytest.mark.parametrize("noun", VERBS)
def test_every_verb_has_help_and_completes_its_flags(ended, noun):
    verbs = VERBS[noun].split()
    assert sorted(ended.hone("--complete", noun, "").stdout.split()) == sorted(verbs)
    assert noun in ended.hone("--complete", noun[:2]).stdout.split()
    assert sorted(re.findall(r"^  (\S+)", ended.hone(noun, "--help").stdout, re.MULTILINE)) == sorted(verbs)
    for verb in verbs:
        text = ended.hone(noun[0], verb, "--help").stdout
        assert f"Usage: hone {noun} {verb}" in text
        flags = set(ended.hone("--complete", noun, verb, "--").stdout.split())
        assert "--json" in flags
        assert flags - {"--help"} == set(re.findall(r"--[a-z-]+", text)) - {"--help"}


def test_completion_goes_by_what_is_typed(ended):
    assert ended.hone("--complete", "experiment", "list-").stdout.split() == [
        "list-trials",
        "list-checkpoints",
    ]
    assert ended.hone("--complete", "trial", "logs", "1", "--ta").stdout == "--tail\n"


def test_a_name_that_looks_like_a_number_stays_text(server):
    Path("named.yaml").write_text("{name: 007, labels: [1.10], entrypoint: 'true', searcher: {metric: loss}}")
    experiment = server.json("experiment", "create", "named.yaml", "--paused")["id"]
    view = server.json("experiment", "describe", experiment)
    assert (view["name"], view["labels"]) == ("007", ["1.10"])
