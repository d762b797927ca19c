"""Validation, test and prediction files that are not laid out like the training file."""

from pathlib import Path

from support.program import hone, predict, refusal, train

QUICK = "trainer.max_steps=1", "model.head.reset=true"


def write(name, header, labels):
    Path(name).write_text(
        header + "\n" + "".join(f"my order {i} is late,{x}\n" for i, x in enumerate(labels))
    )
    return name


def test_hidden_regression_labels_get_predictions_and_no_score(small_bert):
    known = write("train.csv", "text,score", [i / 4 for i in range(20)])
    hidden = write("test.csv", "text,score", [-1.0] * 3)
    run = train(known, f"data.test={hidden}", f"model={small_bert}", *QUICK)
    assert len(run.predictions("test")) == 3
    assert not [name for name in run.result["metrics"] if name.startswith("test_")]


def test_columns_match_in_any_case_and_the_difference_is_reported(small_bert):
    known = write("train.csv", "text,queue", ["a", "b"] * 10)
    other = write("test.csv", "Text,Queue", ["a", "b"])
    run = train(known, f"data.test={other}", f"model={small_bert}", *QUICK)
    assert "test_accuracy" in run.result["metrics"]
    assert "test.csv is read with text 'Text', label 'Queue'" in run.process.stderr


def test_a_text_file_is_predicted_like_standard_input(small_bert):
    texts = "Hi, my order is late\n\nWell, where is it\n"
    Path("texts.txt").write_text(texts)
    assert predict(small_bert, "texts.txt") == predict(small_bert, stdin=texts)


def test_a_column_that_a_key_names_gets_no_warning(small_bert):
    known = write("train.csv", "message,queue", ["a", "b"] * 10)
    other = write("test.csv", "text,queue", ["a", "b"])
    train(known, f"model={small_bert}", "output=run", *QUICK)
    assert "is read with" in hone("predict", "run", other).stderr
    assert "is read with" not in hone("predict", "run", other, "data.text_field=text").stderr


def test_a_text_in_place_of_a_file_is_sent_to_standard_input(small_bert):
    assert "standard input" in refusal("predict", small_bert, "Arrived broken.")
    Path("my texts").write_text("Arrived broken.\n")
    assert len(predict(small_bert, "my texts")) == 1


def test_duplicates_outside_training_name_their_split(small_bert):
    Path("train.csv").write_text("text,label\n" + "my order is late,a\nthank you so much,b\n" * 2)
    run = train("train.csv", "data.validation=train.csv", f"model={small_bert}", *QUICK)
    assert "2 rows with a duplicate text (" in run.process.stderr
    assert "2 rows with a duplicate text in the validation split (" in run.process.stderr
