"""The REST API: its description, every route on both databases, who may call each, and bad input."""

import copy
import random
import re
import socket
from types import SimpleNamespace
from urllib.parse import quote, urlencode

import pytest
from openapi_spec_validator import validate
from support.databases import on_both_databases, postgres, service  # noqa: F401
from support.openapi import SAVES, config_of, tar_of
from support.service import eventually

ROLES = ["anyone", "viewer", "member", "admin"]

# The least role. "own": not on another's work. "trial": the token of that trial will do too.
ACCESS = {
    "GET /health": "anyone",
    "GET /openapi.json": "anyone",
    "POST /login": "anyone",
    "POST /logout": "viewer",
    "GET /me": "viewer",
    "POST /me/password": "viewer",
    "GET /users": "viewer",
    "POST /users": "admin",
    "PATCH /users/{name}": "admin",
    "GET /tokens": "viewer",
    "POST /tokens": "viewer own",
    "DELETE /tokens/{id}": "viewer own",
    "GET /experiments": "viewer",
    "POST /experiments": "member",
    "GET /experiments/{id}": "viewer",
    "PATCH /experiments/{id}": "member own",
    "DELETE /experiments/{id}": "member own",
    "POST /experiments/{id}/pause": "member own",
    "POST /experiments/{id}/activate": "member own",
    "POST /experiments/{id}/cancel": "member own",
    "POST /experiments/{id}/kill": "member own",
    "POST /experiments/{id}/continue": "member own",
    "GET /experiments/{id}/trials": "viewer",
    "GET /experiments/{id}/checkpoints": "viewer",
    "GET /experiments/{id}/code": "viewer",
    "GET /experiments/{id}/code/file": "viewer",
    "GET /experiments/{id}/code/archive": "viewer",
    "GET /experiments/{id}/rungs": "viewer",
    "GET /curves": "viewer",
    "GET /trial-table": "viewer",
    "POST /tickets": "viewer",
    "POST /uploads/code": "member",
    "POST /uploads/model": "member",
    "PUT /reports/{key}": "member",
    "GET /trials/{id}": "viewer trial",
    "GET /trials/{id}/metrics": "viewer trial",
    "POST /trials/{id}/metrics": "member own trial",
    "GET /trials/{id}/logs": "viewer trial",
    "POST /trials/{id}/logs": "member own",
    "GET /trials/{id}/files": "viewer trial",
    "GET /trials/{id}/file": "viewer trial",
    "GET /trials/{id}/archive": "viewer trial",
    "GET /trials/{id}/report": "viewer",
    "GET /trials/{id}/examples": "viewer",
    "GET /trials/{id}/profile": "viewer",
    "GET /trials/{id}/checkpoints": "viewer trial",
    "DELETE /trials/{id}/checkpoints/{name}": "member own",
    "POST /trials/{id}/cancel": "member own",
    "POST /trials/{id}/kill": "member own",
    "GET /models": "viewer",
    "GET /models/{name}": "viewer",
    "DELETE /models/{name}": "member own",
    "GET /models/{name}/versions": "viewer",
    "POST /models/{name}/versions": "member own",
    "GET /models/{name}/versions/{version}": "viewer trial",
    "GET /models/{name}/versions/{version}/file": "viewer trial",
    "GET /models/{name}/versions/{version}/archive": "viewer",
    "DELETE /models/{name}/versions/{version}": "member own",
    "PUT /models/{name}/aliases/{alias}": "member own",
    "DELETE /models/{name}/aliases/{alias}": "member own",
    "GET /jobs": "viewer",
    "GET /slots": "viewer",
    "PATCH /slots/{id}": "admin",
    "GET /usage": "viewer",
    "GET /usage/timeline": "viewer",
    "GET /prometheus": "viewer",
    "GET /webhooks": "admin",
    "POST /webhooks": "admin",
    "DELETE /webhooks/{id}": "admin",
}
# Only a trial that runs in pods gets an answer, so test_kubernetes.py has those.
OF_PODS = [
    "{} /trials/{{id}}/pod/{}".format(*route.split())
    for route in ("POST notes", "POST log", "GET code", "GET run", "PUT file", "GET folders", "PUT folders")
]
ACCESS |= dict.fromkeys(OF_PODS, "admin trial")

# What a trial adds to SAVES to have a report and predictions.
REPORTS = """echo '{"splits": []}' > report.json
mkdir predictions; echo '{"label":"a","expected":"b"}' > predictions/validation.jsonl"""

# None is a URL, so none can become a webhook.
ODD_VALUES = [
    *(None, True, 0, -1, 1.5, 1e308, 2**63 - 1, 2**64 - 1, 10**30),
    *("", "x", "a\0b", "\x1b[2J\n", "é" * 3000, "' OR 1=1; --", "../..", "{}%s"),
    *([], [None], [1, "x"], [[]], {}, {"a": {"b": None}}),
]


@pytest.fixture
def work(service):
    """A viewer, and the member ada with a completed experiment, a model and a token."""
    tokens = {"anyone": "", "admin": service.token, "member": service.add_user("ada")}
    tokens["viewer"] = service.add_user("vera", "viewer")
    ada = tokens["member"]
    code = service.upload("code", {"train.py": b"pass"}, ada)
    trial = service.run(config_of(f"{SAVES}\n{REPORTS}"), token=ada, code=code)
    version = {"trial": trial["id"], "aliases": ["prod"]}
    service.call("POST", "/models/tickets/versions", version, token=ada)
    spare = service.call("POST", "/tokens", {}, token=ada)["id"]
    names = {"experiments": trial["experiment"], "trials": trial["id"], "tokens": spare, "slots": 0}
    names |= {"models": "tickets", "versions": 1, "aliases": "prod", "checkpoints": "step-1"}
    names |= {"users": "vera", "reports": "key", "webhooks": 1}
    with socket.socket() as unheard:  # holds a port for the webhook, and takes no calls
        unheard.bind(("127.0.0.1", 0))
        inputs = {
            "POST /login": {"name": "vera", "password": "long enough"},
            "POST /me/password": {"password": "long enough"},
            "POST /users": {"name": "cleo"},
            "POST /tokens": {"user": "ada"},
            "POST /experiments": {"config": config_of("true"), "paused": True},
            "GET /experiments/{id}/code/file": {"path": "train.py"},
            "GET /curves": {"trial": trial["id"], "name": "loss"},
            "POST /tickets": {"path": "/api/v1/me"},
            "POST /uploads/code": tar_of({"a": b"a"}),
            "POST /uploads/model": tar_of({"a": b"a"}),
            "PUT /reports/{key}": {"run": {"status": "running"}},
            "POST /trials/{id}/metrics": b'{"step": 2, "loss": 1}\n',
            "POST /trials/{id}/logs": b"line\n",
            "GET /trials/{id}/file": {"path": "model/weights"},
            "POST /models/{name}/versions": {"trial": trial["id"]},
            "GET /models/{name}/versions/{version}/file": {"path": "weights"},
            "PUT /models/{name}/aliases/{alias}": {"version": "1"},
            "POST /trials/{id}/pod/notes": {"notes": {}},
            "PUT /trials/{id}/pod/folders": {"under": "model"},
            "PATCH /slots/{id}": {"enabled": True},
            "POST /webhooks": {"url": f"http://127.0.0.1:{unheard.getsockname()[1]}/"},
        }

        def ask(route, token, given=None, query="", **other_names):
            """Makes a sound request about ada's work, but for what is given."""
            method, pattern = route.split()
            path = re.sub(r"(\w+)/{\w+}", lambda m: f"{m[1]}/{(names | other_names)[m[1]]}", pattern)
            given = inputs.get(route) if given is None else given
            if method in ("GET", "DELETE"):
                query, given = query or urlencode(given or {}), None
            path += query and f"?{query}"
            return service.request(
                method, path, given, token=token, headers={"Content-Type": "application/json"}
            )

        yield SimpleNamespace(tokens=tokens, trial=trial, inputs=inputs, ask=ask)


def test_the_description_is_valid_and_names_who_may_call_each_route(service):
    validate(service.get("/openapi.json", token=""))
    described = {
        route: operation["x-role"] + (" trial" if operation.get("x-admits-trial-token") else "")
        for route, operation in service.description.operations.items()
    }
    assert described == {route: access.replace(" own", "") for route, access in ACCESS.items()}
    assert "openapi.json" in service.get("/nothing", status=404)["error"]
    service.call("DELETE", "/health", status=405)


@on_both_databases
def test_every_route_answers_its_least_role_as_described(service, work):
    service.succeeded.clear()

    def use(route, given=None, token=None, **names):
        status, answer = work.ask(route, token or work.tokens[ACCESS[route].split()[0]], given, **names)
        assert status == 200, (route, answer)
        return answer

    assert use("POST /users")["role"] == "member"
    assert use("PATCH /users/{name}", {"role": "viewer"}, users="cleo")["role"] == "viewer"
    use("POST /me/password")
    use("POST /tickets")
    use("POST /logout", token=use("POST /login")["token"])
    use("DELETE /tokens/{id}", tokens=use("POST /tokens", {"days": 0})["id"])
    assert use("PATCH /slots/{id}", {"enabled": False}, slots=1)["enabled"] is False

    code = use("POST /uploads/code")["upload"]
    config = config_of("exec sleep 600", resources={"max_slots": 1})
    own = {"experiments": use("POST /experiments", {"config": config, "code": code, "paused": True})["id"]}
    assert use("PATCH /experiments/{id}", {"config": {"name": "new"}}, **own)["name"] == "new"
    use("POST /experiments/{id}/activate", **own)
    service.wait(own["experiments"], ["running"])
    own["trials"] = service.trials(own["experiments"])[0]["id"]

    hook = use("POST /webhooks")
    read = {route: use(route) for route in ACCESS if route.startswith("GET") and route not in OF_PODS}
    use("DELETE /webhooks/{id}", webhooks=hook["id"])
    assert [route for route, answer in read.items() if answer == {"items": [], "total": 0}] == []
    assert read["GET /experiments/{id}/code/file"] == b"pass"
    assert read["GET /trials/{id}/file"] == read["GET /models/{name}/versions/{version}/file"] == b"weights\n"
    assert read["GET /trials/{id}/logs"]["text"] == "saved\n"
    assert read["GET /experiments/{id}"]["best"]["metric"] == 0.5

    use("POST /experiments/{id}/pause", **own)
    service.wait(own["experiments"], ["paused"])
    for route in (
        "POST /experiments/{id}/cancel",
        "POST /experiments/{id}/kill",
        "POST /trials/{id}/cancel",
        "POST /trials/{id}/kill",
    ):
        use(route, **own)
        service.wait(own["experiments"])
        assert use("GET /trials/{id}", **own)["state"] == "canceled", route
        use("POST /experiments/{id}/continue", **own)
        service.wait(own["experiments"], ["running"])

    reported = use("PUT /reports/{key}")["trial"]
    assert use("POST /trials/{id}/logs", trials=reported) == {"offset": 5}
    use("POST /trials/{id}/metrics", trials=reported)
    assert use("GET /trials/{id}", trials=reported)["steps"] == 2

    assert (
        use("POST /models/{name}/versions", {"upload": use("POST /uploads/model")["upload"]})["version"] == 2
    )
    assert use("PUT /models/{name}/aliases/{alias}", {"version": "latest"})["aliases"] == {"prod": 2}
    assert use("DELETE /models/{name}/aliases/{alias}")["aliases"] == {}
    for thing in ("/models/{name}/versions/{version}", "/models/{name}"):
        use(f"DELETE {thing}")
        assert work.ask(f"GET {thing}", service.token)[0] == 404
    use("DELETE /trials/{id}/checkpoints/{name}")
    assert use("GET /trials/{id}/checkpoints")["total"] == 0
    use("DELETE /experiments/{id}")
    assert work.ask("GET /trials/{id}", service.token)[0] == 404

    assert service.succeeded == set(service.description.operations) - set(OF_PODS)
    queries = {"log": "node=0&offset=0", "file": "path=a"}
    for route in OF_PODS:
        query = queries.get(route.rpartition("/")[2], "")
        assert "no pod" in work.ask(route, service.token, query=query, trials=reported)[1]["error"]


def test_every_route_refuses_those_who_may_not_call_it(service, work):
    bob = service.add_user("bob")
    _, of_other_trial = service.hold(work.tokens["member"])
    state = [
        "/experiments",
        "/models",
        "/models/tickets/versions",
        "/users",
        "/tokens",
        "/slots",
        "/webhooks",
    ]
    before = [service.get(path) for path in state]
    wrong = []
    for route in service.description.operations:
        least, *marks = ACCESS[route].split()
        if least == "anyone":
            continue
        callers = {"no token": ("", 401), "a bad token": ("hone_" + "0" * 64, 401)}
        callers |= {role: (work.tokens[role], 403) for role in ROLES[1 : ROLES.index(least)]}
        callers["another trial"] = (of_other_trial, 403)
        if "own" in marks:
            callers["another member"] = (bob, 403)
        for caller, (token, expected) in callers.items():
            if (status := work.ask(route, token)[0]) != expected:
                wrong.append((route, caller, status))
    assert wrong == []
    assert [service.get(path) for path in state] == before


def test_a_trials_token_is_good_for_its_own_trial_and_the_models_that_it_names(service, work):
    trial, token = service.hold(work.tokens["member"], data={"base": "registry:tickets@prod"})
    own = {"trials": trial["id"], "experiments": trial["experiment"]}
    guarded = [route for route, access in ACCESS.items() if access != "anyone"]
    admitted = [route for route in guarded if work.ask(route, token, **own)[0] != 403]
    assert admitted == [route for route in guarded if "trial" in ACCESS[route]]
    curves = eventually(lambda: service.get(f"/trials/{trial['id']}/metrics", token=token)["curves"])
    assert curves["loss"]["steps"] == [2]
    assert service.get("/models/tickets/versions/1/file?path=weights", token=token) == b"weights\n"
    for other in ("ticket", "tickets2"):
        service.call("POST", f"/models/{other}/versions", {"trial": work.trial["id"]})
        service.get(f"/models/{other}/versions/1", token=token, status=403)


def test_uploads_and_reports_belong_to_their_senders(service):
    ada, bob = service.add_user("ada"), service.add_user("bob")
    version = {"upload": service.upload("model", {"weights": b"1"}, ada)}
    service.call("POST", "/models/bobs/versions", version, token=bob, status=404)
    service.call("POST", "/models/adas/versions", version, token=ada)
    service.call("POST", "/models/adas/versions", version, token=ada, status=404)
    assert service.report("same", ada) == service.report("same", ada) != service.report("same", bob)


@on_both_databases
def test_bad_input_never_fails_the_server(service, work):
    rng = random.Random(0)
    odd_texts = [quote(str(value)[:300], safe="") for value in ODD_VALUES] + ["%ff%fe", "%"]
    odd_bodies = [b"{", b"[]", b"null", b"\xff\n", b'{"a": 1e999}\n', b'{"step": 1e300, "\\u0000": 1}\n']
    failures = []

    def attempt(route, *arguments, **options):
        status, _ = work.ask(route, service.token, *arguments, **options)
        if status >= 500:
            failures.append((route, ascii((arguments, options))[:200]))
        return status

    reported = service.report("other")["trial"]
    for route, operation in service.description.operations.items():
        sound = work.inputs.get(route, {})
        for name in re.findall(r"(\w+)/{", route):
            for text in rng.sample(odd_texts, 4):
                attempt(route, **{name: text})
        assert attempt(route, query="%ff%00=%ff") == 400, route
        for field in [each["name"] for each in operation["parameters"] if each["in"] == "query"]:
            for text in ["9223372036854775807", *rng.sample(odd_texts, 4)]:
                others = {} if isinstance(sound, bytes) else {k: v for k, v in sound.items() if k != field}
                query = "&".join([f"{field}={text}", *([urlencode(others)] if others else [])])
                attempt(route, query=query, trials=reported if isinstance(sound, bytes) else work.trial["id"])
        if route.split()[0] in ("GET", "DELETE"):
            continue
        for body in [*odd_bodies, rng.randbytes(600) + b"\n"]:
            attempt(route, body, trials=reported)
        assert attempt(route, ["no object"]) == 400, route
        content = operation.get("requestBody", {}).get("content", {}).get("application/json")
        for field, schema in content["schema"]["properties"].items() if content else ():
            kind = schema.get("anyOf", [schema])[0]["type"]
            assert attempt(route, {**sound, field: 1 if kind == "string" else "x"}) == 400, (route, field)
            for value in ODD_VALUES:
                if "password" not in route + field or not isinstance(value, str):  # a hash takes long
                    attempt(route, {**sound, field: value})
    assert failures == []
    service.get("/me")  # or the refusals might have been of the token


def leaves_of(tree, path=()):
    for key, value in tree.items():
        yield (*path, key)
        if isinstance(value, dict):
            yield from leaves_of(value, (*path, key))


def with_value(tree, path, value):
    tree = place = copy.deepcopy(tree)
    for key in path[:-1]:
        place = place[key]
    place[path[-1]] = value
    return tree


@on_both_databases
def test_bad_values_deep_in_a_config_never_fail_the_server(service):
    rng = random.Random(0)
    rate = {"type": "log", "base": 10, "minval": -5, "maxval": -3, "count": 2}
    searcher = {"name": "adaptive_asha", "metric": "loss", "max_trials": 4, "max_length": {"batches": 64}}
    program = config_of("true", name="a", labels=["a"], searcher=searcher, hyperparameters={"rate": rate})
    program |= {
        "resources": {"slots_per_trial": 1, "weight": 1},
        "checkpoint_storage": {"save_trial_best": 1},
    }
    program |= {"environment": {"environment_variables": ["A=1"]}, "min_validation_period": {"batches": 1}}
    built_in = {
        "data": {"train": "a.csv"},
        "trainer": {"epochs": 1},
        "hyperparameters": {"learning_rate": rate},
    }
    run = {"status": "running", "name": "a", "attempt": 1, "error": "a"}
    trainer = {"metric": "loss", "smaller_is_better": True}
    failures = []
    for method, path, fixed, tree in (
        ("POST", "/experiments", {"paused": True}, {"config": program, "origin": {"folder": "/"}}),
        ("POST", "/experiments", {"paused": True}, {"config": built_in}),
        ("PUT", "/reports/run", {}, {"run": run, "config": {"labels": [], "trainer": trainer}}),
    ):
        service.call(method, path, tree | fixed)
        for leaf in leaves_of(tree):
            for value in ["a\0b", *rng.sample(ODD_VALUES, 3)]:
                status, answer = service.request(method, path, with_value(tree, leaf, value) | fixed)
                if status == 200:
                    status, _ = service.request(
                        "GET", f"/experiments/{answer.get('experiment') or answer['id']}"
                    )
                if status >= 500:
                    failures.append((path, leaf, ascii(value)[:40]))
    assert failures == []
    service.get("/experiments?limit=1000")
    service.get("/jobs?limit=1000")
