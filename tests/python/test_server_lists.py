"""What the REST API's lists give: pages, filters, curves, logs and figures."""

import math
import random
import re

import pytest
from support.databases import on_both_databases, postgres, service  # noqa: F401
from support.openapi import SAVES, config_of, lines_of
from support.service import eventually


def ids(page):
    return [item["id"] for item in page["items"]]


@on_both_databases
def test_experiments_are_paged_and_filtered(service):
    ada = service.add_user("ada")
    runs = [("Alpha", "completed", ada), ("50% alpha", "failed", None), ("beta_1", "running", ada)]
    runs += [("beta-2", "completed", None), ("gamma", "canceled", ada)]
    a, b, c, d, e = (
        service.report(key, token, name=name, status=status)["experiment"]
        for key, (name, status, token) in enumerate(runs)
    )
    service.call("PATCH", f"/experiments/{d}", {"archived": True})
    pages = [service.get(f"/experiments?limit=2&offset={offset}") for offset in (0, 2, 4, 6)]
    assert [ids(page) for page in pages] == [[e, d], [c, b], [a], []]
    assert {page["total"] for page in pages} == {5}
    for query, expected in {
        "state=completed": [d, a],
        "state=running": [c],
        "owner=ada": [e, c, a],
        "owner=nobody": [],
        "name=ALPHA": [b, a],
        "name=%25": [b],
        "name=a_": [c],
        "archived=true": [d],
        "archived=false&state=completed&owner=ada&name=l": [a],
    }.items():
        page = service.get(f"/experiments?{query}")
        assert (ids(page), page["total"]) == (expected, len(expected)), query
    for query in ("limit=1001", "limit=-1", "offset=x", "state=deleting", "state=done", "colour=red"):
        assert query.partition("=")[0] in service.get(f"/experiments?{query}", status=400)["error"]
    slots = service.get("/slots?limit=1&offset=1")
    assert (ids(slots), slots["total"]) == ([1], 2)


@on_both_databases
def test_trials_are_sorted_and_filtered(service):
    script = 'case $HONE_HPARAMS in *-1*) exit 1;; esac; echo "$HONE_HPARAMS" >> "$HONE_RUN/metrics.jsonl"'
    searcher = {"name": "grid", "metric": "score", "smaller_is_better": False}
    space = {"score": {"type": "categorical", "vals": [2, -1, 3, 1]}}
    experiment = service.wait(service.submit(config_of(script, searcher=searcher, hyperparameters=space)))

    def scores(query):
        page = service.get(f"/experiments/{experiment['id']}/trials?{query}")
        return [trial["hyperparameters"]["score"] for trial in page["items"]], page["total"]

    assert scores("sort=id") == ([2, -1, 3, 1], 4)
    assert scores("sort=best") == ([3, 2, 1, -1], 4)
    assert scores("sort=best&state=completed&limit=1&offset=1") == ([2], 3)
    assert scores("state=failed") == ([-1], 1)
    assert experiment["trial_counts"] == {"completed": 3, "failed": 1}
    service.get(f"/experiments/{experiment['id']}/trials?sort=metric", status=400)


@on_both_databases
def test_thinned_curves_keep_their_ends_and_spikes(service):
    rng = random.Random(0)
    losses = {step: rng.random() for step in range(1, 3001)}
    losses |= {777: 50.0, 1234: -50.0, 2001: math.nan, 2900: math.inf}
    path = f"/trials/{service.report('run')['trial']}/metrics"
    service.call("POST", path, lines_of({"step": step, "loss": loss} for step, loss in losses.items()))
    service.call("POST", path, lines_of([{"step": 1, "rate": 0.1}]))
    for query, most in (("", 1000), ("&max_points=20", 20), ("&max_points=0", 3000)):
        answer = service.get(f"{path}?name=loss{query}")
        assert (answer["names"], list(answer["curves"])) == (["loss", "rate"], ["loss"])
        steps, values, points = (answer["curves"]["loss"][key] for key in ("steps", "values", "points"))
        assert points == 3000
        assert most / 2 <= len(steps) <= most
        assert steps == sorted(set(steps))
        assert {1, 777, 1234, 2001, 2900, 3000} <= set(steps)
        assert [repr(float(value)) for value in values] == [repr(losses[step]) for step in steps]
    assert len(steps) == 3000


def test_a_running_trial_is_followed_by_cursor(service, tmp_path):
    script = f"""record() {{ echo "{{\\"step\\": $1, \\"loss\\": $1}}" >> "$HONE_RUN/metrics.jsonl"; }}
    printf 'one\\nhalf of tw\\303'; record 1
    until [ -e "{tmp_path}/gate" ]; do sleep 0.05; done
    printf '\\266\\nno newline'; record 2; record 3"""
    experiment = service.submit(config_of(script))
    path = f"/trials/{eventually(lambda: service.trials(experiment))[0]['id']}"
    assert eventually(lambda: service.get(f"{path}/metrics")["curves"])["loss"]["steps"] == [1]
    eventually(lambda: service.get(f"{path}/logs")["text"])
    assert service.get(f"{path}/logs") == {"text": "one\n", "offset": 4, "more": False, "ended": False}
    assert service.get(f"{path}/logs?offset=4") == {"text": "", "offset": 4, "more": False, "ended": False}
    (tmp_path / "gate").touch()
    service.wait(experiment)
    rest = service.get(f"{path}/logs?offset=4")
    assert (rest["text"], rest["ended"]) == ("half of twö\nno newline", True)
    assert service.get(f"{path}/logs?offset={rest['offset']}")["text"] == ""
    assert service.get(f"{path}/logs?tail=1")["text"] == "no newline"
    assert service.get(f"{path}/metrics?after_step=1")["curves"]["loss"]["steps"] == [2, 3]


def test_a_long_log_comes_in_pieces_of_whole_lines(service):
    text = "".join(f"{number} {'é' * 500}\n" for number in range(2500))
    path = f"/trials/{service.report('run', status='completed')['trial']}/logs"
    service.call("POST", path, text.encode())
    pieces = [service.get(path)]
    while pieces[-1]["more"]:
        pieces.append(service.get(f"{path}?offset={pieces[-1]['offset']}"))
    assert [piece["ended"] for piece in pieces] == [False, False, True]
    assert "".join(piece["text"] for piece in pieces) == text


def samples_of(service):
    """Checks the text's form as it reads it."""
    text = service.get("/prometheus").decode()
    samples, families = {}, []
    for family in re.split(r"(?m)^(?=# HELP )", text)[1:]:
        head = re.match(r"# HELP (hone_[a-z_]+) \S.*\n# TYPE \1 (gauge|counter)\n", family)
        assert head, family
        assert head[1].endswith("_total") == (head[2] == "counter")
        families.append(head[1])
        for line in family[head.end() :].splitlines():
            sample = re.fullmatch(rf'({head[1]}(?:{{[a-z_]+="[^"\\]*"}})?) (\d[\d.e+-]*)', line)
            assert sample and sample[1] not in samples, line
            samples[sample[1]] = float(sample[2])
    assert text.startswith("# HELP ") and text.endswith("\n") and len(families) == len(set(families))
    return samples


@on_both_databases
def test_prometheus_has_the_servers_figures(service):
    service.run(config_of(SAVES), token=service.add_user("ada"))
    service.wait(service.submit(config_of("false")))
    service.call("PATCH", "/slots/1", {"enabled": False})
    service.hold()
    service.submit(config_of("true"))
    eventually(lambda: samples_of(service)["hone_trials_waiting"] == 1)
    samples = samples_of(service)

    def by_state(family):
        found = {re.fullmatch(rf'hone_{family}{{state="(\w+)"}}', name): n for name, n in samples.items()}
        return {match[1]: count for match, count in found.items() if match and count}

    assert by_state("experiments") == {"completed": 1, "failed": 1, "running": 1, "queued": 1}
    assert by_state("trials") == {"completed": 1, "failed": 1, "running": 1}
    assert by_state("slots") == {"busy": 1, "disabled": 1}
    (used,) = (row for row in service.get("/usage")["items"] if row["owner"] == "ada")
    assert samples['hone_slot_seconds_total{user="ada"}'] == pytest.approx(used["slot_hours"] * 3600)
    assert min(used["slot_hours"], samples["hone_disk_free_bytes"], samples["hone_resident_memory_bytes"]) > 0
    service.get("/me", token="", status=401)
    later = samples_of(service)
    responses = [f'hone_http_responses_total{{status="{kind}xx"}}' for kind in (2, 4, 5)]
    assert [later[name] - samples[name] for name in responses] == [2, 1, 0]
