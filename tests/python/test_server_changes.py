"""A change to an experiment loses nothing else: no secret, and no change that comes at the same time."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.openapi import SAVES, checked_service, config_of


@pytest.fixture
def service():
    with checked_service("home") as own:
        yield own


def at_once(service, requests):
    with ThreadPoolExecutor(len(requests)) as threads:
        list(threads.map(lambda request: service.call(*request), requests))


def test_a_mask_does_not_replace_a_secret(service):
    environment = {"environment_variables": ["API_KEY=hush"]}
    experiment = service.submit(config_of('test "$API_KEY" = hush', environment=environment), paused=True)
    path = f"/experiments/{experiment}"
    shown = service.get(path)["config"]
    assert "secret" in service.call("PATCH", path, {"config": shown | {"name": "new"}}, 400)["error"]
    service.call("POST", f"{path}/activate")
    assert service.wait(experiment)["state"] == "completed"


def test_patches_at_the_same_time_all_count(service):
    path = f"/experiments/{service.submit(config_of('sleep 60'), paused=True)}"
    for n in range(1, 6):
        changes = {
            "name": f"name {n}",
            "description": f"take {n}",
            "max_restarts": n,
            "preemption_timeout": n,
        }
        at_once(service, [("PATCH", path, {"config": {key: value}}) for key, value in changes.items()])
        assert service.get(path)["config"].items() >= changes.items()
    for n in range(1, 6):
        service.call("POST", f"{path}/kill")
        service.wait(service.get(path)["id"])
        changes = {"name": f"again {n}", "description": f"once more {n}"}
        proceed = "POST", f"{path}/continue", {"config": {"name": changes["name"]}}
        at_once(service, [proceed, ("PATCH", path, {"config": {"description": changes["description"]}})])
        assert service.get(path)["config"].items() >= changes.items()
    service.call("POST", f"{path}/kill")


def test_checkpoints_that_are_deleted_at_the_same_time_all_go(service):
    trial = service.run(config_of(SAVES))
    folder = Path(trial["run"], "checkpoints")
    names = [f"step-{step}" for step in range(1, 9)]
    for name in names:
        for shard in range(200):
            (folder / name / str(shard)).mkdir(parents=True)
    at_once(service, [("DELETE", f"/trials/{trial['id']}/checkpoints/{name}") for name in names])
    assert list(folder.iterdir()) == []
