"""`hone deploy`: a real local server, and stand-ins for helm and tofu that record how they are called."""

import json
import os
import pty
import signal
import subprocess
import urllib.request
from pathlib import Path

import pytest
from support.program import HONE, PATIENCE_SECONDS, ROOT, error_of, hone, refusal
from support.service import eventually

ODD = "a b;$(touch planted)'\"*"

# Each call is a line: the folder and the words, each ended by a NUL. FAILS names a verb.
STAND_IN = """#!/bin/sh
printf '%s\\0' "$PWD" "${0##*/}" "$@" >>"$CALLS"
echo >>"$CALLS"
echo "the output of $1"
[ "$1" != "$FAILS" ] || exit 1
[ "$1" != apply ] || echo applied >>terraform.tfstate
"""


@pytest.fixture
def calls(monkeypatch):
    """Gives the calls since the last look. PATH has nothing else, so the real programs cannot be started."""
    here = Path.cwd()
    Path("bin").mkdir()
    for name in ("helm", "tofu"):
        Path("bin", name).write_text(STAND_IN)
        Path("bin", name).chmod(0o755)
    monkeypatch.setenv("PATH", str(here / "bin"))
    monkeypatch.setenv("CALLS", str(here / "calls"))
    monkeypatch.setenv("XDG_DATA_HOME", str(here / "data"))
    Path("calls").touch()

    def look():
        lines = Path("calls").read_text().splitlines()
        Path("calls").write_text("")
        return [(Path(folder), words) for folder, *words in (line.split("\0")[:-1] for line in lines)]

    return look


def verbs(calls):
    return [words[1] for _, words in calls()]


def deploy(*arguments):
    return json.loads(hone("deploy", *arguments, "--json").stdout)


def is_alive(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def get(url, path):
    token = Path("home/admin.token").read_text().strip()
    request = urllib.request.Request(f"{url}/api/v1{path}", headers={"Authorization": f"Bearer {token}"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return json.load(response)


def test_a_local_server_goes_up_and_down():
    place = "--home", "home", "--port", "0"
    try:
        said = hone("deploy", "local", "up", *place, "--", "--cpu", "--slots", "3")
        assert "admin.token" in said.stdout + said.stderr
        assert f"`hone deploy local down --home '{Path.cwd() / 'home'}'`" in said.stdout
        first = deploy("local", "up", *place)
        assert first["url"].startswith("http://127.0.0.1:") and first["url"] in said.stdout
        assert os.getsid(first["process"]) == first["process"]  # so it outlives the terminal
        assert len(get(first["url"], "/slots")["items"]) == 3
        token = Path("home/admin.token").read_text()

        taken = "--home", "other", "--port", first["url"].rpartition(":")[2]
        assert taken[-1] in refusal("deploy", "local", "up", *taken)

        os.kill(first["process"], signal.SIGKILL)
        eventually(lambda: not is_alive(first["process"]))
        second = deploy("local", "cluster-up", *place)
        assert get(second["url"], "/experiments")["items"] == []
        assert Path("home/admin.token").read_text() == token
    finally:
        assert deploy("local", "cluster-down", "--home", "home")["state"] == "down"
    assert not is_alive(second["process"])
    assert "No server" in hone("deploy", "local", "down", "--home", "home").stdout


def test_a_local_server_that_cannot_start_says_why():
    assert "--scheduler takes" in refusal("deploy", "local", "up", "--home", "home", "--", "--scheduler", "x")
    assert "sideways" in refusal("deploy", "local", "sideways", "--home", "home")


def test_kubernetes_gives_helm_the_chart_and_the_users_words(calls):
    Path("my values.yaml").touch()
    place = "--name", "lab", "--namespace", "team", "--context", ODD
    result = deploy("kubernetes", "up", *place, "--values", "my values.yaml", "--set", f"image={ODD}")
    assert result == {"name": "lab", "namespace": "team", "state": "up"}
    ((_, words),) = calls()
    assert words[:4] == ["helm", "upgrade", "--install", "lab"]
    assert Path(words[4], "Chart.yaml").read_text() == (ROOT / "deploy/helm/hone/Chart.yaml").read_text()
    wanted = {
        "--create-namespace",
        "--namespace=team",
        f"--kube-context={ODD}",
        f"--set=image={ODD}",
        "--wait",
    }
    assert wanted <= set(words)
    assert [Path(word[9:]).resolve() for word in words if word.startswith("--values=")] == [
        Path("my values.yaml").resolve()
    ]

    assert "for `up` alone" in refusal("deploy", "kubernetes", "down", "--set", "a=b")
    deploy("kubernetes", "down", "--no-wait")
    assert [words for _, words in calls()] == [["helm", "uninstall", "hone", "--namespace=hone"]]


def variables_of(folder, words):
    """In their order. A file is given by its text."""
    return [
        (folder / word.removeprefix("-var-file=")).read_text() if word.startswith("-var-file=") else word[5:]
        for word in words
        if word.startswith("-var")
    ]


@pytest.mark.parametrize("cloud", ["aws", "gcp"])
def test_a_cloud_is_planned_applied_and_destroyed_with_the_same_variables(cloud, calls):
    Path("lab.tfvars").write_text("spot = true\n")
    given = "--name", "lab", "--var-file", "lab.tfvars", "--var", f"image={ODD}"
    folder = Path(deploy(cloud, "up", *given, "--yes")["folder"])
    assert folder == Path.cwd() / f"data/hone-deploy/{cloud}-lab/{cloud}"
    assert folder.parent.stat().st_mode & 0o077 == 0
    made = calls()
    assert [(place, words[1]) for place, words in made] == [
        (folder, verb) for verb in ("init", "plan", "apply")
    ]
    plan, apply = made[1][1], made[2][1]
    assert f"-out={apply[-1]}" in plan and "-destroy" not in plan
    variables = ["spot = true\n", f"image={ODD}", "name=lab"]
    assert variables_of(folder, plan) == variables
    for part in (cloud, "release", "helm"):
        for file in filter(Path.is_file, (ROOT / "deploy" / part).rglob("*")):
            assert (folder.parent / file.relative_to(ROOT / "deploy")).read_bytes() == file.read_bytes()

    Path("lab.tfvars").unlink()
    earlier_versions = [folder / "dropped.tf", folder.parent / "release/dropped.tf"]
    for file in earlier_versions:
        file.touch()
    deploy(cloud, "down", "--name", "lab", "--yes")
    _, (_, plan), _ = calls()
    assert "-destroy" in plan and variables_of(folder, plan) == variables
    assert (folder / "terraform.tfstate").read_text() == "applied\n" * 2
    assert not any(file.exists() for file in earlier_versions)


@pytest.mark.parametrize("answer", ["y", "n", ""])
def test_the_plan_is_shown_and_applied_only_after_a_yes(answer, calls):
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [HONE, "deploy", "aws", "up"], stdin=theirs, stdout=theirs, stderr=theirs
    ) as process:
        os.close(theirs)
        shown = b""
        while b"?" not in shown:
            shown += os.read(ours, 4096)
        assert b"the output of plan" in shown and verbs(calls) == ["init", "plan"]
        os.write(ours, f"{answer}\n".encode())
        process.wait(PATIENCE_SECONDS)
    os.close(ours)
    assert (process.returncode == 0, verbs(calls)) == ((True, ["apply"]) if answer == "y" else (False, []))


def test_nothing_is_applied_without_consent_or_after_a_failed_plan(calls, monkeypatch):
    assert deploy("gcp", "up", "--plan-only", "--yes")["state"] == "planned"
    assert verbs(calls) == ["init", "plan"]
    assert "--yes" in error_of(hone("deploy", "gcp", "up", status=2))
    assert "apply" not in verbs(calls)
    monkeypatch.setenv("FAILS", "plan")
    assert "tofu plan" in error_of(hone("deploy", "gcp", "up", "--yes", status=1))
    assert verbs(calls) == ["init", "plan"]
    assert "nothing named hone" in refusal("deploy", "gcp", "down", "--yes")


def test_what_a_failed_apply_has_made_can_be_destroyed(calls, monkeypatch):
    monkeypatch.setenv("FAILS", "apply")
    assert "tofu apply" in error_of(hone("deploy", "aws", "up", "--var", "region=far", "--yes", status=1))
    monkeypatch.delenv("FAILS")
    deploy("aws", "down", "--yes")
    assert {"-destroy", "-var=region=far"} <= set(calls()[-2][1])


def test_bad_words_and_missing_programs_are_named(calls):
    assert "--name" in refusal("deploy", "aws", "up", "--name", "../elsewhere")
    assert "KEY=VALUE" in refusal("deploy", "aws", "up", "--var", "spot")
    assert calls() == []
    for target, program, package in ("aws", "tofu", "opentofu"), ("kubernetes", "helm", "kubernetes-helm"):
        Path("bin", program).unlink()
        assert package in refusal("deploy", target, "up")
