"""Data that could be understood in two ways is read as training had it, or named."""

from pathlib import Path

import pytest
from support import data
from support.program import hone, json_lines, train


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def rows(labels, header="text,label\n"):
    return header + "".join(f"this is message number {n},{label}\n" for n, label in enumerate(labels))


def show(*words, status=0):
    return hone("prepare", *words, "--show", "all", status=status)


def test_names_are_not_shifted_onto_labels_from_minus_one():
    write({"a.csv": rows([-1, 0, 1] * 2)})
    assert "Number the classes from 0" in show("a.csv", "data.label_names=[bad,fair,good]", status=2).stderr


def test_a_class_that_looks_like_a_missing_value_is_named():
    write({"a.csv": rows(["spam", "NA", "ham"] * 2)})
    assert "a.csv:3: the label 'NA' is taken as a class" in show("a.csv").stderr


@pytest.mark.parametrize("others", [{}, {"set/sst2_test.csv": rows("ab")}])
def test_variants_of_a_file_are_not_joined_as_shards(others):
    write({"set/sst2_train.csv": rows("abab"), "set/sst2_train_small.csv": rows("ab"), **others})
    assert "cannot tell which of" in show("set", status=2).stderr


def test_documents_named_like_splits_are_documents():
    write({f"inbox/{name}.txt": name for name in ["a", "b", "c", "blood test", "train delay"]})
    assert len(json_lines(show("inbox").stdout)) == 5


def test_a_header_in_a_later_shard_is_no_example():
    write({"p1.csv": rows("abab", header=""), "p2.csv": rows("ab")})
    assert [row["label"] for row in json_lines(show("p*.csv").stdout)] == list("ababab")


def test_an_empty_text_alone_in_its_row_is_a_row():
    write({"a.csv": 'text\none\n""\n\nthree\n'})
    assert [row["text"] for row in json_lines(show("a.csv").stdout)] == ["one", "", "three"]


def test_a_template_does_not_hide_a_missing_text():
    write({"a.jsonl": '{"a": "x", "b": "y", "label": 1}\n{"A": "x", "B": "y", "label": 0}\n'})
    assert "1 row with empty text (line 2)" in show("a.jsonl", "data.text_template={a}: {b}").stderr


def test_a_model_knows_its_labels_at_the_start_of_lines_and_its_own_cleaning(small_bert, train_file):
    quick = ["trainer.max_steps=1"]
    run = train(train_file, f"model={small_bert}", "data.clean=lowercase", *quick)
    write({"labelled.txt": f"{data.LABELS[0]} it broke\n", "plain.txt": "2 stars\n1 star\n2 stars\n1 star\n"})
    for file, text in [("labelled.txt", "it broke"), ("plain.txt", "2 stars")]:
        assert json_lines(hone("predict", run.model, file, "predict.keep=text").stdout)[0]["text"] == text
    assert "lowercase" in hone("train", train_file, f"model={run.model}", *quick).stderr


def test_the_decimal_mark_of_training_holds_for_scoring(small_bert):
    write({"a.csv": rows(["1.250", "2.500", "980"] * 2)})
    run = train(
        "a.csv", f"model={small_bert}", "task=regression", "data.decimal=comma", "trainer.max_steps=1"
    )
    assert (
        hone("eval", run.model, "a.csv").stdout
        == hone("eval", run.model, "a.csv", "data.decimal=comma").stdout
    )


def test_a_candidate_column_is_shown_with_a_value_that_is_not_empty():
    write({"a.csv": rows([",x", "red,y", "red,x", "blue,y"], header="text,colour,shape\n")})
    assert "'colour' (such as 'red')" in hone("prepare", "a.csv", status=2).stderr
