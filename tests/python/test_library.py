"""A program on the public API gets Hone's commands with all that it registers."""

import json
from pathlib import Path

import pytest
import torch
from support import data, models, quadrants
from support.parity import NO_DROPOUT, SAME_BATCHES
from support.peer import Peer, assert_same_predictions, classes_of, tokenizer_of
from support.program import error_of, hone, json_lines, probe
from support.quadrants import FAR, PLAIN, TEST, VALIDATION, Net, assert_same_losses, assert_same_weights

TEXT_TASK = "task=classification"


def library(*arguments, **options):
    return probe("library_probe", *arguments, **options)


def test_its_keys_and_defaults_are_listed_like_hones():
    keys = {entry["key"]: entry for entry in json.loads(library("config", "--help-keys", "--json").stdout)}
    assert (keys["probe.rows"]["default"], keys["probe.rows"]["help"]) == (200, "Training examples.")
    assert keys["probe.fault"]["default"] == "none"
    assert keys["probe.batch_norm"]["type"] == keys["data.shuffle"]["type"]
    assert keys["data.batch_size"]["default"] == 16


def test_its_keys_come_from_files_and_overrides_and_its_run_can_be_repeated():
    Path("mine.yaml").write_text("probe: {width: 5, rows: 30}\ntrainer: {epochs: 1}\n")
    run = quadrants.train("mine.yaml", "probe.rows=40")
    assert run.weights["middle.weight"].shape == (5, 5)
    assert run.curve("tokens") == [16, 16, 8]
    again = quadrants.train(run.folder / "config.yaml", "output=again")
    assert models.changed_weights(run.weights, again.weights) == set()


@pytest.mark.parametrize(
    ("override", "naming"),
    [
        ("probe.widht=3", "probe.width"),
        ("probe.width=wide", "probe.width"),
        ("probe.rows=0", "no training examples"),
        ("model.lora=4", "model.lora"),
        ("data.max_length=9", "data.max_length"),
        ("trainer.label_smoothing=0.1", "trainer.label_smoothing"),
        ("trainer.activation_checkpointing=true", "trainer.activation_checkpointing"),
    ],
)
def test_a_key_that_its_task_cannot_use_is_refused(override, naming):
    assert naming in quadrants.refusal(override)


def test_a_step_function_that_reduces_its_loss_is_told_so_before_a_run_exists():
    assert "Do not reduce it to a mean" in quadrants.refusal("probe.fault=mean", status=1)


def test_it_learns_and_pytorch_gets_the_same_scores_from_its_weights_and_buffers():
    overrides = "trainer.learning_rate=0.03", "trainer.metric=errors", "trainer.smaller_is_better=true"
    run = quadrants.train("probe.batch_norm=true", "probe.torch_dropout=0.05", *overrides)
    metrics, net = run.result["metrics"], Net(run.weights)
    for prefix, split in (("validation", VALIDATION), ("validation_far", FAR), ("test", TEST)):
        for name, value in net.scores(split).items():
            assert metrics[f"{prefix}_{name}"] == pytest.approx(value, abs=1e-6), (prefix, name)
    assert metrics["validation_errors"] == min(run.curve("validation_errors"))
    assert metrics["test_accuracy"] >= 0.9
    assert "far" in (run.folder / "report.html").read_text()


def test_it_loads_what_a_run_exported_into_a_module_of_the_same_shape():
    first = quadrants.train("trainer.max_steps=3", "output=first")
    for folder in (first.folder, first.model):
        run = quadrants.train(f"probe.start_from={folder}", "trainer.max_steps=1", "trainer.learning_rate=0")
        assert models.changed_weights(first.weights, run.weights) == set()
    narrower = library("train", f"probe.start_from={first.folder}", "probe.width=5", status=2)
    assert "does not fit this model" in error_of(narrower)


def test_its_optimizer_follows_its_schedule_after_the_warm_up():
    overrides = "trainer.optimizer=signum", "trainer.schedule=halving", "trainer.warmup_ratio=0.25"
    run = quadrants.train(*PLAIN, *overrides, "trainer.max_steps=8", "trainer.learning_rate=0.1")
    rates = [0, 0.05, *(0.1 * 0.5**done for done in range(6))]
    assert run.curve("learning_rate") == pytest.approx(rates)
    net, losses = Net(), []
    velocities = {name: torch.zeros_like(weight) for name, weight in net.named_parameters()}
    for step, rate in enumerate(rates, 1):
        losses.append(net.backward(*quadrants.batch_of(step)))
        for name, weight in net.named_parameters():
            weight.data -= rate * velocities[name].lerp_(weight.grad, 0.1).sign()
    assert_same_losses(run, losses)
    assert_same_weights(run.weights, net.state_dict())
    torch.testing.assert_close(quadrants.checkpoint_tensors(run, 8, "optimizer/velocity"), velocities)


def test_its_callback_adds_figures_stops_the_run_and_keeps_its_state_over_a_resume():
    run = quadrants.train("trainer.max_steps=8", "trainer.eval_every=2", "probe.stop_step=4")
    assert [run.result[key] for key in ("status", "steps", "stopped_by")] == ["completed", 4, "callback"]
    quadrants.train("--resume", run.folder, "probe.stop_step=0")
    assert run.curve("counted_steps") == [1, 2, 3, 4, 5, 6, 7, 8]
    assert run.curve("counted_validations") == [0, 0, 1, 1, 2, 2, 3, 3]


def test_hones_dropout_has_the_same_masks_under_accumulation():
    common = *PLAIN, "trainer.max_steps=15", "trainer.learning_rate=0.02", "probe.dropout=0.5"
    whole, parts = quadrants.train(*common), quadrants.train(*common, "trainer.gradient_accumulation_steps=3")
    assert whole.curve("train_loss")[0] != pytest.approx(Net().backward(*quadrants.batch_of(1)), abs=1e-4)
    assert_same_losses(parts, whole.curve("train_loss"))
    assert_same_weights(parts.weights, whole.weights)


def test_its_loss_and_its_metric_serve_hones_text_model(small_bert):
    rows = data.tickets(16)
    file = data.write_csv("rows.csv", rows)
    overrides = NO_DROPOUT, *SAME_BATCHES, f"data.validation={file}", "trainer.max_steps=1"
    run = quadrants.train(file, TEXT_TASK, f"model={small_bert}", "trainer.loss=doubled", *overrides)
    assert run.curve("train_loss") == pytest.approx([2 * Peer(small_bert).backward(rows)], rel=1e-5)
    metrics = run.result["metrics"]
    assert metrics["validation_errors"] == pytest.approx(16 * (1 - metrics["validation_accuracy"]))


@pytest.fixture(scope="module")
def bag(small_bert, tmp_path_factory):
    return quadrants.train(
        data.TICKETS,
        TEXT_TASK,
        f"model={small_bert}",
        "model.architecture=bag",
        "data.clean=[no_digits]",
        "probe.width=9",
        "trainer.learning_rate=0.03",
        f"output={tmp_path_factory.mktemp('bag')}/run",
    )


def test_its_text_model_learns_and_predicts_with_its_cleaning_step(bag, small_bert):
    assert bag.result["metrics"]["validation_accuracy"] > 0.5
    weights = bag.weights
    assert weights.keys() == {"table", "output.weight", "output.bias"}
    texts = {"where is order 66012": "where is order ", "ref4und my 2 cards": "refund my  cards"}
    expected = []
    for cleaned in texts.values():
        pooled = weights["table"][tokenizer_of(small_bert)(cleaned)["input_ids"]].mean(0)
        scores = (weights["output.weight"] @ pooled + weights["output.bias"]).softmax(0).tolist()
        expected.append({"scores": dict(zip(classes_of(bag.model), scores, strict=True))})
    assert_same_predictions(
        json_lines(library("predict", bag.folder, stdin="\n".join(texts)).stdout), expected
    )


def test_its_text_model_records_its_keys(bag):
    assert json.loads((bag.model / "config.json").read_text())["hone_keys"]["probe.width"] == 9


def test_its_text_model_can_be_trained_further(bag, train_file):
    overrides = "data.clean=[no_digits]", "probe.width=9", "trainer.max_steps=1", "trainer.learning_rate=0"
    run = quadrants.train(train_file, TEXT_TASK, f"model={bag.folder}", *overrides)
    assert models.changed_weights(bag.weights, run.weights) == set()


def test_another_program_refuses_that_model(bag):
    message = error_of(hone("predict", bag.folder, stdin="hello\n", status=2))
    assert "no_digits" in message or "bag" in message


def test_the_keys_of_hones_encoder_are_refused_for_that_model(small_bert, train_file):
    overrides = TEXT_TASK, f"model={small_bert}", "model.architecture=bag", "model.lora=4"
    assert "the program's own model" in quadrants.refusal(train_file, *overrides)
