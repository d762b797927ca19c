"""hone experiment check: what of a Determined project carries over."""

import ast
import importlib
import json
from pathlib import Path

import pytest
from support.program import ROOT, error_of, hone
from support.python_scripts import names_in, write_project, write_source
from support.sweeps import FILE, write_experiment

from determined._check.__main__ import check

COVERED = """
import determined as det
from determined import pytorch

open("ran", "w")

class Trial(pytorch.PyTorchTrial):
    info = det.get_cluster_info()
"""


def found(source="", name="train.py", entrypoint=""):
    """The names that carry over, and those that do not."""
    write_source(source, name)
    findings = check(FILE.parent, ["sh", "-c", entrypoint])["findings"]
    return tuple([each["name"] for each in findings if each["carries_over"] is ok] for ok in (True, False))


def test_a_covered_project_passes_and_none_of_it_runs():
    write_source("touch ran", "startup-hook.sh")
    write_source("open('ran', 'w')", "json.py")
    write_project(COVERED, entrypoint="train:Trial", environment={"image": "pytorch"})
    text = hone("experiment", "check", FILE.name, cwd=FILE.parent).stdout
    carried, different = text.split("Runs, but differently:")
    for name in ("2 Python files", "train:Trial", "startup-hook.sh", "determined.pytorch.PyTorchTrial"):
        assert name in carried
    assert "environment.image has no effect" in different
    assert text.endswith("Nothing was found that needs a change.\n")
    assert names_in("code") == ["json.py", "search.yaml", "startup-hook.sh", "train.py"]


def test_what_detignore_names_is_not_read():
    write_source("old/\nscratch_*.py\n", ".detignore")
    (FILE.parent / "old").mkdir()
    for name in ("old/train.py", "scratch_1.py"):
        assert found("import determined.pytorch.deepspeed", name) == ([], [])


def test_what_needs_a_change_comes_with_its_place_and_a_remedy():
    write_project("import determined as det\n\nclass Trial(det.keras.TFKerasTrial): ...\n")
    FILE.rename("elsewhere.yaml")
    arguments = "experiment", "check", "elsewhere.yaml", "code"
    text = hone(*arguments, status=1).stdout
    assert "Needs a change:\n  train.py:3: determined.keras.TFKerasTrial. Call model.fit with" in text
    result = json.loads(hone(*arguments, "--json", status=1).stdout)
    (finding,) = result["findings"]
    assert (result["carries_over"], result["files"]) == (False, 1)
    assert (finding["file"], finding["line"], finding["carries_over"]) == ("train.py", 3, False)


def test_the_experiment_file_and_the_folder_are_checked_too():
    write_experiment(entrypoint="true", searcher={"name": "custom", "metric": "loss"})
    assert "no custom searcher" in error_of(hone("experiment", "check", FILE, status=2))
    write_project("")
    assert "'absent' is no folder" in error_of(hone("experiment", "check", FILE, "absent", status=2))


@pytest.mark.parametrize(
    ("source", "covered", "lacking"),
    [
        ("import determined as d; d.core.init().train", ["determined.core.init"], []),
        ("from determined.core import PreemptMode as M; M.ChiefOnly", ["determined.core.PreemptMode"], []),
        ("import determined.pytorch.deepspeed", [], ["determined.pytorch.deepspeed"]),
        (
            "from determined.experimental import client; client.login()",
            [],
            ["determined.experimental.client"],
        ),
        ("def f():\n  from determined._info import x", [], ["determined._info.x"]),
        ("context.configure_apex_amp()", [], ["configure_apex_amp"]),
        ("import os; os.environ['DET_MASTER'], os.environ['DET_CHIEF_IP']", [], ["DET_MASTER"]),
        ("open('/run/determined/workdir/a')", [], ["/run/determined"]),
        ("import determined\nprint 'old'", [], ["a file that does not parse"]),
        ("print 'old'", [], []),
        ("import det; det.cli  # determined.cli\n'determined.cli'; from . import determined", [], []),
    ],
)
def test_names_are_found_however_they_are_imported(source, covered, lacking):
    assert found(source) == (covered, lacking)


@pytest.mark.parametrize(
    ("line", "covered", "lacking"),
    [
        ("python3 -m determined.launch.deepspeed python3 a.py", ["determined.launch.deepspeed"], []),
        ("python3 -m determined.pytorch.dsat a.yaml", [], ["determined.pytorch.dsat"]),
        ("cd data && det e list", [], ["the det command"]),
        ("pip install -q determined==0.38.0", [], ["pip install determined"]),
        ("pip install determined-extras; echo $DET_TASK_ID", [], ["DET_TASK_ID"]),
    ],
)
def test_commands_are_found_in_the_entrypoint_and_in_shell_scripts(line, covered, lacking):
    assert found(entrypoint=line) == (covered, lacking)
    assert found(f"# det e list\n{line}\n", "prepare.sh") == (covered, lacking)


def test_an_entrypoints_class_must_be_in_its_module():
    assert found("class Net: ...", entrypoint="--trial train:Trial") == ([], ["the entrypoint train:Trial"])
    assert found("from nets import Trial", entrypoint="--trial train:Trial") == (
        ["the entrypoint train:Trial"],
        [],
    )


def test_environments_and_run_folders_are_not_read():
    for folder, mark in (("venv", "pyvenv.cfg"), ("runs/old", "run.json"), (".cache", "any")):
        Path("code", folder).mkdir(parents=True)
        Path("code", folder, mark).touch()
        Path("code", folder, "old.py").write_text("import determined.cli")
    assert found() == ([], [])


def test_every_name_that_is_said_to_carry_over_exists():
    """Keras's and the Trainer's callbacks are imported by their own tests."""
    layer = ROOT / "python/src/determined"
    count = 0
    for source in layer.rglob("*.py"):
        parts = [
            part for part in source.relative_to(layer.parent).with_suffix("").parts if part != "__init__"
        ]
        is_public = not any(part.startswith("_") or part in ("keras", "transformers") for part in parts)
        for node in ast.parse(source.read_text()).body if is_public else ():
            if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__":
                module = importlib.import_module(".".join(parts))
                count += len([getattr(module, name) for name in ast.literal_eval(node.value)])
    assert count > 40
