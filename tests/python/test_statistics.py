"""The norms of each layer, the parts of a step's time, and the trace."""

import collections
import itertools
import json
import re

import pytest
import torch
from support import data, quadrants
from support.parity import NO_DROPOUT, RECIPE, train_like_peer
from support.peer import Peer

PHASES = "data", "forward", "backward", "exchange", "update"


def norms_by_layer(model, layer_of):
    squares = collections.Counter()
    for name, parameter in model.named_parameters():
        squares[f"grad_norm/{layer_of(name)}"] += parameter.grad.double().square().sum().item()
        squares[f"weight_norm/{layer_of(name)}"] += parameter.double().square().sum().item()
    return {name: total**0.5 for name, total in squares.items()}


def norms_in(record):
    return {name: value for name, value in record.items() if "_norm/" in name}


def layer_of_bert(name):
    layer = re.search(r"\.layer\.(\d+)\.", name)
    return f"layer{layer[1]}" if layer else "embeddings" if ".embeddings." in name else "head"


@pytest.mark.parametrize("frozen", [0, 1])
def test_the_norms_of_trained_layers_are_those_before_clipping_and_the_update(small_bert, frozen):
    rows, recipe = data.tickets(8), RECIPE | {"steps": 1, "warmup_ratio": 0, "learning_rate": 0.1}
    overrides = NO_DROPOUT, "logging.stats_every=1", f"model.freeze_layers={frozen}"
    (record,) = train_like_peer(small_bert, rows, recipe, *overrides).records("memory_bytes")
    peer = Peer(small_bert)
    peer.backward(rows)
    expected = norms_by_layer(peer.model, layer_of_bert)
    if frozen:
        expected = {name: norm for name, norm in expected.items() if name.endswith(("layer1", "head"))}
    assert norms_in(record) == pytest.approx(expected, rel=1e-4)
    assert 0 < record["product_seconds"] < record["forward_seconds"] + record["backward_seconds"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return quadrants.train(
        *quadrants.PLAIN,
        "trainer.max_steps=12",
        "trainer.learning_rate=0.02",
        "trainer.gradient_accumulation_steps=2",
        "trainer.eval_every=6",
        "checkpoint.every=5",
        "logging.stats_every=4",
        "logging.trace=true",
        f"output={tmp_path_factory.mktemp('statistics')}/run",
    )


def events_of(file):
    return [event for event in json.loads(file.read_text()) if event["ph"] != "M"]


def test_a_programs_layers_have_their_norms_at_each_interval(run):
    net, expected = quadrants.Net(), []

    def measure():
        expected.append(norms_by_layer(net, lambda name: name.split(".")[0]))

    net.fit(torch.optim.Adam(net.parameters(), 0.02), 12, before_update=measure)
    records = run.records("memory_bytes")
    assert [record["step"] for record in records] == [4, 8, 12]
    for record in records:
        assert norms_in(record) == pytest.approx(expected[record["step"] - 1], rel=1e-4)
        assert 1 << 20 < record["memory_bytes"] <= record["peak_memory_bytes"] < 1 << 33


def test_the_trace_has_each_phase_of_each_step_with_validations_and_saves(run):
    events = events_of(run.folder / "trace.json")
    assert all(event.keys() >= {"name", "pid", "tid", "ts", "dur"} and event["ph"] == "X" for event in events)

    def steps_of(name):
        return [event["args"]["step"] for event in events if event["name"] == name]

    for phase in ("data", "forward", "backward"):
        assert steps_of(phase) == sorted([*range(1, 13)] * 2), phase
    assert set(steps_of("update")) == set(range(1, 13))
    assert steps_of("validation") == [6, 12]
    assert any("save" in event["name"] or "checkpoint" in event["name"] for event in events)

    # Perfetto drops the events of a thread that overlap without nesting.
    for first, second in itertools.combinations(sorted(events, key=lambda event: event["ts"]), 2):
        end = first["ts"] + first["dur"]
        if first["tid"] == second["tid"] and second["ts"] < end - 0.01:
            assert second["ts"] + second["dur"] <= end + 0.01


def test_a_records_times_are_the_sums_of_its_steps_events(run):
    events = events_of(run.folder / "trace.json")
    for record, phase in itertools.product(run.records("memory_bytes"), PHASES):
        own = [e["dur"] for e in events if (e["name"], e["args"]["step"]) == (phase, record["step"])]
        assert record[f"{phase}_seconds"] == pytest.approx(sum(own) / 1e6, abs=1e-6)


def test_a_later_attempt_has_a_trace_of_its_own():
    run = quadrants.train("trainer.max_steps=2", "logging.trace=true")
    quadrants.train("--resume", run.folder, "trainer.max_steps=4")
    for file, steps in (("trace.json", [1, 2]), ("trace-2.json", [3, 4])):
        assert [e["args"]["step"] for e in events_of(run.folder / file) if e["name"] == "forward"] == steps
