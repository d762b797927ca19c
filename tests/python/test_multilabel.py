"""Several labels for each text, against transformers and scikit-learn."""

import json
import math

import numpy as np
import pytest
import torch
import transformers
from sklearn.metrics import f1_score, precision_recall_curve
from support import checkpoints, data, models
from support.label_peers import (
    MARKUP,
    TEN_STEPS,
    LabelPeer,
    gradients_for,
    report_of,
    table_with,
    train_ten_steps,
)
from support.parity import assert_same_gradients, assert_same_steps, distant_weights
from support.peer import classes_of, tokenizer_of
from support.program import evaluate, predict, train
from support.rows import jsonl, put

LABELS = ["long", "mine", "question"]
SEPARATOR = "data.label_separator=';'"
SHORT_RUN = "trainer.max_steps=3", "data.batch_size=8", "data.validation=none"


def labelled(count, start=0):
    def labels_of(text):
        marks = len(text) > 110, " my " in text, "?" in text
        return [label for label, mark in zip(LABELS, marks, strict=True) if mark]

    return [{"text": row["text"], "labels": labels_of(row["text"])} for row in data.tickets(count, start)]


def marks_of(lists):
    return np.array([[label in labels for label in LABELS] for labels in lists])


def write_lists(path, rows):
    return put(path, jsonl(rows)).resolve()


def write_separated(path, rows):
    return data.write_csv(path, [row | {"labels": ";".join(row["labels"])} for row in rows])


class MultilabelPeer(LabelPeer):
    kind = transformers.AutoModelForSequenceClassification

    def __init__(self, folder):
        super().__init__(folder)
        assert self.model.config.problem_type == "multi_label_classification"
        self.tokenizer = tokenizer_of(folder)

    def encode(self, rows):
        return super().encode([{"text": row["text"]} for row in rows])

    def loss(self, rows):
        marks = torch.tensor(marks_of(row["labels"] for row in rows), dtype=torch.float32)
        return self.model(**self.encode(rows), labels=marks).loss


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = models.small_bert(tmp_path_factory.mktemp("multilabel"), LABELS)
    models.edit_json(folder / "config.json", problem_type="multi_label_classification")
    put(folder / "tokenizer_config.json", json.dumps({"model_max_length": models.MAX_LENGTH}))
    return folder


def scores_of(answers):
    return np.array([[answer["scores"][label] for label in LABELS] for answer in answers])


def test_every_gradient_is_transformers(model):
    rows = labelled(12)
    found = gradients_for(write_lists("batch.jsonl", rows), rows, f"model={model}")
    assert_same_gradients(found, MultilabelPeer(model).gradients(rows))


def test_ten_updates_and_the_export_are_transformers(model):
    rows = labelled(29)
    assert [] in [row["labels"] for row in rows]
    file = write_lists("train.jsonl", rows)
    run = train_ten_steps(file, f"model={model}", "trainer.gradient_accumulation_steps=2")
    peer = MultilabelPeer(model)
    assert_same_steps(run, peer.fit(rows, **TEN_STEPS))
    assert distant_weights(run, peer, model) == set()

    answers = predict(run.folder, file)
    expected = MultilabelPeer(run.model).outputs(rows).sigmoid().numpy()
    assert scores_of(answers) == pytest.approx(expected, abs=1e-5)
    assert (marks_of(answer["labels"] for answer in answers) == (expected >= 0.5)).all()


def test_every_layout_gives_the_same_training(small_bert):
    rows = labelled(24)
    columns = [{"text": row["text"]} | {name: int(name in row["labels"]) for name in LABELS} for row in rows]
    layouts = [
        (write_lists("lists.jsonl", rows),),
        (write_separated("separated.csv", rows), SEPARATOR),
        (put("lists.parquet", data.parquet(rows)),),
        (data.write_csv("columns.csv", columns), f"data.label_field=[{','.join(LABELS)}]"),
    ]
    runs = [train(*layout, f"model={small_bert}", *SHORT_RUN) for layout in layouts]
    for run in runs:
        assert (run.state["task"], run.state["data"]["train"]["rows"]) == ("multilabel", len(rows))
        assert classes_of(run.model) == LABELS
        assert models.changed_weights(runs[0].weights, run.weights) == set()
    assert evaluate(runs[-1].folder, "columns.csv") == evaluate(runs[0].folder, "lists.jsonl")


@pytest.fixture(scope="module")
def test_file(tmp_path_factory):
    return write_separated(tmp_path_factory.mktemp("held") / "test.csv", labelled(50, 200))


@pytest.fixture(scope="module")
def run(model, test_file, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuned")
    held = [row | {"text": f"{MARKUP} {row['text']}"} for row in labelled(40, 100)]
    return checkpoints.run_in(
        folder / "run",
        write_separated(folder / "train.csv", labelled(40)),
        f"data.validation={write_separated(folder / 'held.csv', held)}",
        f"data.test={test_file}",
        f"model={model}",
        SEPARATOR,
        *("trainer.max_steps=30", "trainer.learning_rate=1e-2", "data.batch_size=8", "trainer.eval_every=3"),
        *("checkpoint.every=15", "checkpoint.keep_last=9"),
    )


def threshold_of(run):
    return json.loads((run.model / "hone.json").read_text())["threshold"]


@pytest.mark.parametrize("split", ["validation", "test"])
def test_scores_are_scikit_learns_at_the_saved_threshold(run, split):
    records = run.predictions(split)
    truth, predicted = (marks_of(record[key] for record in records) for key in ("expected", "labels"))
    assert (predicted == (scores_of(records) >= threshold_of(run))).all()
    assert (predicted != (scores_of(records) >= 0.5)).any()
    assert not truth.any(1).all()
    for average in ("micro", "macro"):
        expected = f1_score(truth, predicted, average=average, zero_division=0)
        assert run.result["metrics"][f"{split}_{average}_f1"] == pytest.approx(expected, abs=1e-12)


def test_the_threshold_is_the_best_for_the_best_model_on_validation(run):
    assert run.state["best_step"] < run.state["steps"]
    records = run.predictions("validation")
    truth = marks_of(record["expected"] for record in records)
    precision, recall, _ = precision_recall_curve(truth.ravel(), scores_of(records).ravel())
    best = (2 * precision * recall / np.maximum(precision + recall, 1e-12)).max()
    assert run.result["metrics"]["validation_micro_f1"] == pytest.approx(best, abs=1e-12)
    assert run.result["metrics"]["validation_threshold"] == threshold_of(run)


def test_eval_and_predict_use_the_saved_threshold_and_separator(run, test_file):
    for name, value in evaluate(run.folder, test_file)["metrics"].items():
        assert run.result["metrics"][f"test_{name}"] == pytest.approx(value, abs=1e-6)
    answers = predict(run.folder, test_file)
    assert [answer["labels"] for answer in answers] == [
        record["labels"] for record in run.predictions("test")
    ]


def test_predict_threshold_overrides_the_saved_one(run, test_file):
    answers = predict(run.folder, test_file, "predict.threshold=0.9")
    chosen = marks_of(answer["labels"] for answer in answers)
    assert (chosen == (scores_of(answers) >= 0.9)).all()
    assert (chosen != (scores_of(answers) >= threshold_of(run))).any()


def test_a_resumed_run_has_the_same_threshold(run):
    resumed = checkpoints.resume(checkpoints.copy_up_to(run, 15))
    checkpoints.assert_identical(resumed, run)
    assert threshold_of(resumed) == threshold_of(run)


def test_the_report_lists_labels_and_mistakes_as_text(run):
    page = report_of(run)
    assert page.all("mark") == []
    assert sorted(row[0] for row in table_with(page, "Precision")) == LABELS
    mistakes = table_with(page, "Predicted")
    assert mistakes
    assert all(text.startswith(MARKUP) and truth != predicted for _, text, truth, predicted in mistakes)


def test_a_new_output_layer_starts_at_each_labels_share(small_bert):
    rows = labelled(20)
    run = train(put("rows.jsonl", jsonl(rows)), f"model={small_bert}", *SHORT_RUN, "trainer.learning_rate=0")
    shares = (marks_of(row["labels"] for row in rows).sum(0) + 0.5) / (len(rows) + 1)
    assert run.weights["classifier.bias"].sigmoid().tolist() == pytest.approx(shares, rel=1e-5)


def test_the_loss_leaves_out_rows_without_a_list(model):
    rows = labelled(12)
    unlabelled = [row | {"labels": None} for row in labelled(5, 50)]
    test = f"data.test={write_lists('test.jsonl', unlabelled + rows)}"
    run = train(
        write_lists("rows.jsonl", rows), f"model={model}", test, *SHORT_RUN, "trainer.learning_rate=0"
    )
    assert len(run.predictions("test")) == 17
    peer = MultilabelPeer(model)
    peer.model.eval()
    assert run.result["metrics"]["test_loss"] == pytest.approx(peer.loss(rows).item(), abs=1e-5)


def test_the_loss_is_not_finite_if_one_labels_output_is_not(model):
    weights = models.weights_of(model)
    weights["classifier.bias"] = torch.tensor([0, math.nan, 0])
    found = evaluate(models.with_weights(model, weights), write_lists("rows.jsonl", labelled(12)))
    assert math.isnan(float(found["metrics"]["loss"]))
