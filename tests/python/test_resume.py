"""A resumed run ends bit for bit where an unbroken one does, and says what it may not change."""

import shutil
import signal
from pathlib import Path

import pytest
from support import data, models
from support.checkpoints import (
    PROBE,
    SIGNALLED,
    assert_identical,
    checkpoint,
    copy_up_to,
    digests,
    manifest_of,
    read_until,
    refusal_to_resume,
    resume,
    run_in,
    running,
    saved_steps,
    tensors_of,
    warnings_of,
)
from support.parity import LOSS_TOLERANCE
from support.program import PATIENCE_SECONDS, Run, error_of, hone, refusal

STEPS_PER_EPOCH, STEPS = 4, 12
MID_EPOCH, BOUNDARY = 6, 8
KEEP_ALL = "checkpoint.keep_every=1"


@pytest.fixture(scope="module")
def command(train_file, small_bert, tmp_path_factory):
    """Dropout and shuffling are on, and each epoch ends in a short batch."""
    test_file = data.write_csv(tmp_path_factory.mktemp("data") / "test.csv", data.tickets(10, start=200))
    keys = "task=classification", "trainer.epochs=3", "trainer.learning_rate=1e-3", "trainer.threads=1"
    keys += ("trainer.metric=loss",)  # which keeps falling, so that later steps replace the model
    return train_file, f"model={small_bert}", f"data.test={test_file}", *keys


@pytest.fixture(scope="module")
def unbroken(command, tmp_path_factory):
    return run_in(tmp_path_factory.mktemp("unbroken"), *command, KEEP_ALL)


@pytest.mark.parametrize("step", [MID_EPOCH, BOUNDARY], ids=["mid-epoch", "between epochs"])
def test_a_resumed_run_is_identical_to_an_unbroken_one(unbroken, step):
    run = resume(copy_up_to(unbroken, step))
    assert f"after step {step} of {STEPS}" in run.process.stderr
    assert (run.state["attempt"], run.state["started"]) == (2, unbroken.state["started"])
    assert run.curve("seconds")[:step] == unbroken.curve("seconds")[:step]
    assert warnings_of(run) == []
    assert "changed" not in run.process.stderr
    assert_identical(run, unbroken)


def test_all_that_has_state_goes_on_as_it_would_have(command):
    news, forum = (data.write_csv(f"{start}.csv", data.tickets(12, start)) for start in (130, 150))
    stateful = (
        f"data.validation=[{{name: news, path: '{news}'}}, {{name: forum, path: '{forum}'}}]",
        "trainer.metric=forum_loss",
        "trainer.eval_every=2",
        "trainer.eval_on_start=true",
        "trainer.ema_decay=0.7",
        "trainer.schedule={name: plateau, patience: 1, factor: 0.5, threshold: 0.5}",
        "trainer.patience=6",
        "trainer.min_improvement=10",
        "trainer.parameter_groups=[{match: 'classifier.*', learning_rate: 1e-2},"
        " {match: '*.embeddings.*', learning_rate: 1e-4, weight_decay: 0.3}]",
        "trainer.precision=fp16",
        "trainer.loss_scale.initial=16",
        "trainer.loss_scale.window=4",
    )
    layout = "trainer.epochs=5", "trainer.threads=2", "data.max_length=16"
    unbroken = run_in("unbroken", *command, *layout, *stateful, KEEP_ALL)
    # At step 9, the rate and the loss scale have moved, and every counter is part of the way to its limit.
    assert (unbroken.state["steps"], unbroken.state["stopped_by"]) == (14, "trainer.patience")
    for name in ("learning_rate", "loss_scale"):
        assert len({unbroken.curve(name)[step - 1] for step in (4, 9, 14)}) == 3
    assert len(digests(unbroken.folder / "predictions")) == 4
    assert_identical(resume(copy_up_to(unbroken, 9)), unbroken)


def test_a_programs_buffers_dropout_and_callback_go_on_as_they_would_have():
    keys = "task=quadrants", "probe.batch_norm=true", "probe.dropout=0.2", "probe.torch_dropout=0.2"
    keys += "trainer.max_steps=30", "trainer.eval_every=4", "trainer.threads=1"
    unbroken = run_in("unbroken", *keys, program=PROBE)
    run = run_in("run", *keys, "probe.signal_step=17", program=PROBE, status=SIGNALLED)
    assert saved_steps(run) == [17]
    assert tensors_of(checkpoint(run, 17))["buffers/norm.num_batches_tracked"] == 17
    run = resume(run, program=PROBE)
    assert run.curve("counted_steps") == list(range(1, 31))
    assert_identical(run, unbroken)


def test_another_layout_takes_the_same_remaining_updates(command):
    unbroken = run_in("unbroken", *command, "trainer.gradient_accumulation_steps=4", KEEP_ALL)
    layout = "trainer.gradient_accumulation_steps=1", "trainer.threads=2", "trainer.kernels=reference"
    run = resume(copy_up_to(unbroken, MID_EPOCH), *layout)
    assert "trainer.gradient_accumulation_steps was 4 and is now 1" in run.process.stderr
    assert (run.state["hardware"]["threads"], run.state["hardware"]["kernels"]) == (2, "reference")
    for name in ("step", "tokens", "learning_rate"):
        assert run.curve(name) == unbroken.curve(name)
    for name in ("train_loss", "validation_loss"):
        assert run.curve(name) == pytest.approx(unbroken.curve(name), abs=LOSS_TOLERANCE)


def test_a_lengthened_run_goes_on_with_the_schedule_of_its_new_length(command):
    short = run_in("run", *command, "trainer.epochs=2")
    before = short.records("train_loss")
    long = run_in("long", *command, "trainer.epochs=4")
    run = resume(short, "trainer.epochs=4")
    assert "trainer.epochs was 2 and is now 4\n" in run.process.stderr
    records = run.records("train_loss")
    assert records[:8] == before
    for name in ("step", "epoch", "tokens", "learning_rate"):
        assert [r[name] for r in records[8:]] == [r[name] for r in long.records("train_loss")[8:]]
    assert [record["step"] for record in run.records("test_loss")] == [16]
    was, now = (records[step - 1]["learning_rate"] for step in (8, 9))
    assert f"was {was:.3g} at step 8, and goes on at {now:.3g}" in run.process.stderr


def test_at_a_constant_rate_a_lengthened_run_is_identical_to_a_long_one(command):
    constant = *command, "trainer.schedule=constant", "trainer.warmup_ratio=0"
    run = resume(run_in("run", *constant, "trainer.epochs=1"), f"trainer.max_steps={STEPS}")
    assert warnings_of(run) == []
    assert_identical(run, run_in("long", *constant))


def test_a_finished_run_only_writes_its_results_again(unbroken):
    run = copy_up_to(unbroken, STEPS)
    shutil.rmtree(run.folder / "predictions")
    shutil.rmtree(run.model)
    run = resume(run)
    assert run.records() == unbroken.records()
    assert digests(run.folder / "checkpoints") == digests(unbroken.folder / "checkpoints")
    assert_identical(run, unbroken)


def test_the_history_and_the_model_are_cut_back_to_the_checkpoint(unbroken):
    run = copy_up_to(unbroken, STEPS_PER_EPOCH)
    with open(run.folder / "metrics.jsonl", "a") as file:
        file.write('{"step":13,"epo')
    saved = models.weights_of(checkpoint(run, STEPS_PER_EPOCH) / "model")
    assert models.changed_weights(saved, run.weights)
    run = resume(run, f"trainer.max_steps={STEPS_PER_EPOCH}")
    assert run.records()[:-1] == [r for r in unbroken.records() if r["step"] <= STEPS_PER_EPOCH]
    assert run.state["best_step"] == STEPS_PER_EPOCH
    assert models.changed_weights(saved, run.weights) == set()


def test_data_may_move_and_change_its_format_and_the_test_set_is_free(unbroken):
    rows = data.tickets(120)
    Path("rows.tsv").write_text("text\tlabel\n" + "".join(f"{row['text']}\t{row['label']}\n" for row in rows))
    other = data.write_csv("other.csv", data.tickets(7, start=220))
    run = resume(copy_up_to(unbroken, MID_EPOCH), "data.train=rows.tsv", f"data.test={other}")
    assert run.state["data"]["train"]["file"] == str(Path("rows.tsv").resolve())
    assert len(run.predictions("test")) == 7
    ends = (tensors_of(checkpoint(each, STEPS)) for each in (unbroken, run))
    assert models.changed_weights(*ends) == set()


def test_changed_data_is_refused_until_it_is_put_back(command):
    files = {"train": data.tickets(40), "validation": data.tickets(10, start=130)}
    for name, rows in files.items():
        data.write_csv(f"{name}.csv", rows)
    run = run_in("run", "train.csv", *command[1:], "data.validation=validation.csv")
    for name, change in (
        ("train", lambda rows: [rows[0] | {"text": "another text"}, *rows[1:]]),
        ("train", lambda rows: rows[::-1]),
        ("validation", lambda rows: [rows[0] | {"label": other_label(rows[0])}, *rows[1:]]),
    ):
        data.write_csv(f"{name}.csv", change(files[name]))
        assert f"the data of {name} has changed" in refusal_to_resume(run, "trainer.epochs=4")
        data.write_csv(f"{name}.csv", files[name])
    assert resume(run, "trainer.epochs=4").result["steps"] == 8


def other_label(row):
    return next(label for label in data.LABELS if label != row["label"])


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ("seed=1", "seed"),
        ("model.dropout=0", "model.dropout"),
        ("data.batch_size=16", "data.batch_size"),
        ("data.shuffle=false", "data.shuffle"),
        ("trainer.optimizer=adam", "trainer.optimizer"),
        ("trainer.label_smoothing=0.1", "trainer.label_smoothing"),
        ("trainer.metric=mcc", "trainer.metric"),
        ("trainer.ema_decay=0.5", "trainer.ema_decay"),
        ("trainer.epochs=1", f"step {MID_EPOCH}"),
        ("output=elsewhere", "elsewhere"),
    ],
)
def test_a_change_that_would_make_it_another_run_is_refused_and_nothing_is_lost(unbroken, change, named):
    assert named in refusal_to_resume(copy_up_to(unbroken, MID_EPOCH), change)


def test_renamed_classes_are_changed_data(small_bert):
    rows = data.tickets(40)
    keys = f"model={small_bert}", "model.head.reset=true", "data.validation=none", "trainer.max_steps=1"
    run = run_in("run", data.write_csv("rows.csv", rows), *keys)
    data.write_csv("rows.csv", [row | {"label": row["label"] + "s"} for row in rows])
    assert "its classes were" in refusal_to_resume(run)


def test_the_first_model_may_move_and_a_removed_key_has_its_default(train_file, small_bert):
    base = Path(shutil.copytree(small_bert, "base"))
    run = run_in("run", train_file, f"model={base}", "trainer.max_steps=1", "trainer.patience=3")
    run = resume(run, f"model={base.rename('moved')}", "trainer.max_steps=2", "~trainer.patience")
    assert "trainer.patience was 3 and is now 0" in run.process.stderr
    assert run.state["steps"] == 2


def test_resume_auto_starts_the_run_and_then_continues_it(command, unbroken):
    """A scheduler repeats one command line."""
    same = *command, "data.batch_size=32", "probe.signal_step=5", "--resume", "auto"
    run = run_in("run", *same, program=PROBE, status=SIGNALLED)
    assert (run.state["status"], run.state["attempt"], run.state["steps"]) == ("canceled", 1, 5)
    run = run_in("run", *same, program=PROBE)
    assert run.state["attempt"] == 2
    assert run.curve("train_loss") == unbroken.curve("train_loss")
    assert models.changed_weights(unbroken.weights, run.weights) == set()
    assert (run.folder / "log.txt").read_text().count("AdamW") == 2


def test_resume_needs_a_run(command, unbroken):
    assert "output" in refusal("train", *command, "--resume", "auto")
    assert "no run in nowhere" in refusal("train", "--resume", "nowhere")
    assert "checkpoint.weights_from" in refusal("train", "--resume", checkpoint(unbroken, STEPS))
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1], ids=lambda stop: stop.name)
def test_a_signal_saves_the_step_that_it_ends_and_the_run_goes_on_from_there(command, stop):
    run = Run(Path("run").resolve())
    with running(*command, "output=run", "trainer.epochs=100000") as process:
        read_until(process, "step 1/")
        process.send_signal(stop)
        assert "--resume run" in process.communicate(timeout=PATIENCE_SECONDS)[1]
    assert process.returncode == 128 + stop
    step, before = run.state["steps"], run.records("train_loss")
    assert (run.state["status"], saved_steps(run)) == ("canceled", [step])
    run = resume(run, f"trainer.max_steps={step + 2}")
    assert run.state["status"] == "completed"
    assert run.records("train_loss")[:step] == before
    assert [record["step"] for record in run.records("train_loss")] == list(range(1, step + 3))


@pytest.fixture(scope="module")
def slow_validation(command):
    """Validation takes several batches, between which it looks for a signal."""
    return (
        *command,
        "data.validation=0.4",
        "data.batch_size=32",
        "trainer.eval_every=3",
        "trainer.log_every=2",
    )


@pytest.fixture(scope="module")
def unsignalled(slow_validation, tmp_path_factory):
    return run_in(tmp_path_factory.mktemp("unsignalled"), *slow_validation, program=PROBE)


@pytest.mark.parametrize("step", [3, 9], ids=["the first", "the last"])
def test_a_validation_that_a_signal_cuts_short_is_made_up_for(slow_validation, unsignalled, step):
    run = run_in("run", *slow_validation, f"probe.signal_step={step}", program=PROBE, status=SIGNALLED)
    assert [record["step"] for record in run.records("validation_loss")] == list(range(3, step, 3))
    assert manifest_of(checkpoint(run, step))["step"] == step
    assert_identical(resume(run, program=PROBE), unsignalled)


def test_a_second_process_cannot_write_a_run(command):
    endless = *command, "output=run", "trainer.epochs=100000", "checkpoint.every=2"
    run = Run(Path("run").resolve())
    with running(*endless) as process:
        read_until(process, "saved ")
        process.send_signal(signal.SIGSTOP)
        for second in (["--resume", "run"], [*endless, "--resume", "auto"]):
            assert "another process" in error_of(hone("train", *second, status=2))
        assert "never overwritten" in error_of(hone("train", *endless, status=2))
        process.send_signal(signal.SIGCONT)
        process.terminate()
        assert "warning" not in process.communicate(timeout=PATIENCE_SECONDS)[1]
    assert (process.returncode, run.state["attempt"]) == (128 + signal.SIGTERM, 1)
    assert [record["step"] for record in run.records("train_loss")] == list(range(1, run.state["steps"] + 1))
