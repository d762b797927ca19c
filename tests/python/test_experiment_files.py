"""What `hone sweep --preview` makes of an experiment file: its plan, its warnings, or its refusal."""

import csv
import json
import re
from pathlib import Path

import pytest
import yaml
from support.program import ROOT, hone, refusal
from support.sweeps import FILE, UNIT, write_experiment

PROGRAM = {"entrypoint": "true", "hyperparameters": UNIT, "searcher": {"name": "random", "metric": "loss"}}
RATE = {"learning_rate": {"type": "log", "base": 10, "minval": -5, "maxval": -3}}
BUILT_IN = {"data": {"train": "rows.csv"}, "hyperparameters": RATE}
ASHA = "searcher.name=adaptive_asha"


def preview(file, *keys):
    result = hone("sweep", file, *keys, "--preview", "--json")
    return json.loads(result.stdout), result.stderr.splitlines()


def plan_of(experiment, *keys):
    plan, warnings = preview(write_experiment(**experiment), *keys)
    assert warnings == []
    return plan


def refusal_of(experiment, *keys):
    return refusal("sweep", write_experiment(**experiment), *keys, "--preview")


def test_determineds_own_files_preview_but_for_the_custom_searcher(public_data):
    folder = public_data / "determined-configs"
    with open(folder / "SOURCES.tsv") as file:
        searchers = {row["file"]: row["searcher"] for row in csv.DictReader(file, delimiter="\t")}
    assert searchers.keys() == {file.name for file in folder.glob("*.yaml")} != set()
    for name, searcher in searchers.items():
        if searcher == "custom":
            assert "no custom searcher" in refusal("sweep", folder / name, "--preview")
            continue
        plan, warnings = preview(folder / name)
        given = yaml.safe_load((folder / name).read_text())["searcher"]
        assert (plan["searcher"], plan["metric"]) == (searcher, given["metric"]), name
        assert plan["trials"] >= given.get("max_trials", 1), name
        assert all(line.startswith("warning: ") for line in warnings), name
        assert len(set(warnings)) == len(warnings), name


def test_a_plan_has_brackets_and_runs_nothing():
    keys = ASHA, "searcher.max_trials=24", "searcher.time_metric=step", "searcher.max_time=64"
    assert plan_of(PROGRAM, *keys, "output=out") == {
        "searcher": "adaptive_asha",
        "trials": 24,
        "metric": "loss",
        "time_metric": "step",
        "max_time": 64,
        "brackets": [
            {"trials": 18, "rungs": [4, 16, 64], "concurrency": 8, "survivors": [18, 4, 1]},
            {"trials": 6, "rungs": [16, 64], "concurrency": 6, "survivors": [6, 1]},
        ],
    }
    text = hone("sweep", FILE, *keys, "--preview").stdout
    assert text.startswith("adaptive_asha: 24 trials, up to step 64, compared by loss\n")
    assert re.search(r"^18 +8 +4,16,64 +18,4,1$", text, re.MULTILINE)
    assert [path.name for path in Path().iterdir()] == ["code"]


@pytest.mark.parametrize("unit", ["batches", "records", "epochs"])
@pytest.mark.parametrize("experiment", [PROGRAM, BUILT_IN], ids=["program", "built in"])
def test_both_dialects_give_one_plan(experiment, unit):
    older = f"searcher.max_length={{{unit}: 640}}"
    newer = f"searcher.time_metric={unit}", "searcher.max_time=640"
    plan = plan_of(experiment, ASHA, older)
    assert plan == plan_of(experiment, ASHA, *newer) == plan_of(experiment, ASHA, older, *newer)
    assert (plan["time_metric"], plan["brackets"][0]["rungs"]) == (unit, [40, 160, 640])


@pytest.mark.parametrize(
    ("key", "depths"),
    [
        ("mode=aggressive", [5]),
        ("mode=standard", [5, 4, 3]),
        ("mode=conservative", [5, 4, 3, 2, 1]),
        ("max_rungs=2", [2, 1]),
        ("divisor=30", [2, 1]),
        ("bracket_rungs=[2, 4]", [4, 2]),
    ],
)
def test_the_keys_of_adaptive_asha_choose_its_brackets(key, depths):
    plan = plan_of(PROGRAM, ASHA, "searcher.max_time=1024", "searcher.max_trials=500", f"searcher.{key}")
    assert [len(bracket["rungs"]) for bracket in plan["brackets"]] == depths
    assert sum(bracket["trials"] for bracket in plan["brackets"]) == 500


def test_the_default_searcher_depends_on_whether_anything_varies():
    assert plan_of(BUILT_IN | {"hyperparameters": {"learning_rate": 0.001}})["searcher"] == "single"
    plan = plan_of(BUILT_IN)
    assert (plan["searcher"], plan["trials"]) == ("adaptive_asha", 16)


def test_the_example_with_tickets_has_rungs_within_an_epoch():
    plan, warnings = preview(ROOT / "examples/search/tickets.yaml")
    assert (plan["trials"], plan["time_metric"], warnings) == (16, "epochs", [])
    assert plan["brackets"][0]["rungs"] == [0.25, 1, 4]


UNHONOURED = {
    "environment.image": "example/image:1",
    "environment.proxy_ports": "[{proxy_port: 8000}]",
    "bind_mounts": "[{host_path: /data, container_path: /data}]",
    "slurm": "{slots_per_node: 2}",
    "pbs": "{slots_per_node: 2}",
    "resources.shm_size": "1024",
    "checkpoint_storage.type": "shared_fs",
    "workspace": "research",
    "profiling": "{enabled: true}",
    "log_policies": "[{pattern: oops}]",
    "searcher.source_trial_id": "3",
    "searcher.divisor": "3",
}


def test_each_key_with_no_effect_earns_one_warning():
    plan = plan_of(PROGRAM)
    given = {key: f"{key}={value}" for key, value in UNHONOURED.items()}
    together = preview(FILE, *given.values())[1]
    for key in UNHONOURED:
        same, [warning] = preview(FILE, given[key])
        assert same == plan
        assert warning.startswith("warning: ")
        assert f"{key} has no effect" in warning
        assert sum(key in line.partition(" no effect")[0] for line in together) == 1, key


def test_a_key_that_asks_for_nothing_earns_no_warning():
    assert plan_of(PROGRAM, "profiling={enabled: false}", "bind_mounts=[]") == plan_of(PROGRAM)


def test_minimising_an_accuracy_earns_a_warning():
    [warning] = preview(write_experiment(**PROGRAM), "searcher.metric=val_accuracy")[1]
    assert "smaller_is_better=false" in warning


@pytest.mark.parametrize("name", ["custom", "adaptive", "adaptive_simple", "sync_halving"])
def test_a_searcher_that_hone_lacks_is_refused_by_name(name):
    message = refusal_of(PROGRAM | {"searcher": {"name": name, "metric": "loss"}})
    assert re.search(rf"search\.yaml:\d+: .*\b{name}\b.*Use .*adaptive_asha", message)


@pytest.mark.parametrize(
    "keys",
    [
        ("searcher.max_length={batches: 8}", "searcher.max_time=9"),
        ("seed=1", "reproducibility.experiment_seed=2"),
        ("searcher.metric=validation_loss", "trainer.metric=accuracy"),
        ("searcher.smaller_is_better=true", "trainer.smaller_is_better=false"),
        ("min_validation_period={batches: 5}", "trainer.eval_every=7"),
        ("min_checkpoint_period={batches: 5}", "checkpoint.every=7"),
        ("resources.slots_per_trial=4", "resources.max_slots=2"),
    ],
    ids=lambda keys: keys[0],
)
def test_keys_that_contradict_each_other_are_both_named(keys):
    message = refusal_of(BUILT_IN, *keys)
    assert all(key.partition("=")[0] in message for key in keys)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (["searcher.max_trails=4"], "searcher.max_trials"),
        (["serch=4"], "serch"),
        (["searcher.name=bayes"], "adaptive_asha"),
        (["searcher.max_trials=0"], "searcher.max_trials"),
        (["searcher.max_trials=1000001"], "searcher.max_trials"),
        (["searcher.sampler=tpe"], "searcher.name=tpe"),
        (["searcher.max_length={weeks: 2}"], "batches, records and epochs"),
        (["searcher.name=grid"], "needs a count"),
        (["searcher.name=grid", "hyperparameters.x.count=1000001"], "a search may have"),
        ([ASHA], "searcher.max_time"),
        ([ASHA, "searcher.max_time=8", "searcher.divisor=1"], "searcher.divisor"),
        (["searcher.name=async_halving", "searcher.max_time=8"], "searcher.num_rungs"),
        (["resources.priority=100"], "resources.priority"),
        (["resources.slots_per_trial=-1"], "resources.slots_per_trial"),
        (["max_restarts=-1"], "max_restarts"),
        (["environment.environment_variables=[NAME]"], "NAME=VALUE"),
        (["environment.environment_variables={NAME: value}"], "NAME=VALUE"),
        (["entrypoint={a: b}"], "entrypoint must be a command"),
    ],
    ids=str,
)
def test_a_bad_key_is_refused(keys, words):
    assert words in refusal_of(PROGRAM, *keys)


def test_a_program_must_name_its_metric():
    assert "searcher.metric" in refusal_of({"entrypoint": "true"})


@pytest.mark.parametrize(
    ("form", "words"),
    [
        ({"type": "uniform"}, "const, int, double, log or categorical"),
        ({"type": "double", "minval": 0}, "needs maxval"),
        ({"type": "double", "minval": 2, "maxval": 1}, "below its maxval"),
        ({"type": "double", "minval": "low", "maxval": 1}, "must be a number"),
        ({"type": "double", "minval": 0, "maxval": 1, "step": 2}, "step"),
        ({"type": "int", "minval": 0.5, "maxval": 2}, "whole number"),
        ({"type": "int", "minval": 0, "maxval": 2, "count": 0}, "at least 1"),
        ({"type": "log", "base": 0, "minval": 1, "maxval": 2}, "base above 0"),
        ({"type": "categorical", "vals": []}, "list of values"),
        ({"type": "const"}, "needs val"),
    ],
    ids=str,
)
def test_a_bad_hyperparameter_is_refused_with_its_line(form, words):
    message = refusal_of(PROGRAM | {"hyperparameters": {"group": {"x": form}}})
    assert re.search(rf"search\.yaml:\d+: .*{words}", message)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"hyperparameters": {"trainer.lerning_rate": 0.1}}, "trainer.learning_rate"),
        ({"hyperparameters": {"batch_size": {"type": "categorical", "vals": [8, 0]}}}, "batch_size"),
        ({"hyperparameters": {"batch_size": {"type": "double", "minval": 1, "maxval": 9}}}, "batch_size"),
        ({"hyperparameters": {"dropout": {"type": "double", "minval": 0, "maxval": 2}}}, "dropout"),
        ({"hyperparameters": {"model": {"head": {"pooling": "median"}}}}, "median"),
        ({"hyperparameters": {"batch_size": 8, "global_batch_size": 8}}, "two hyperparameters"),
        ({"hyperparameters": {"output": "elsewhere"}}, "no hyperparameter"),
        ({"searcher": {"time_metric": "hours", "max_time": 2}}, "batches, records and epochs"),
        ({"searcher": {"max_length": {"epochs": 2}}, "trainer": {"epochs": 3}}, "trainer.epochs"),
        ({"data": {"train": "rows.csv", "validation": "none"}}, "data.validation"),
    ],
    ids=str,
)
def test_what_hones_own_trials_could_not_run_is_refused(keys, words):
    assert words in refusal_of(BUILT_IN | keys)


def test_a_file_with_nothing_to_run_previews_and_is_refused():
    assert plan_of({"hyperparameters": RATE})["trials"] == 16
    assert "data.train" in refusal("sweep", FILE)
