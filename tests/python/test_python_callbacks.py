"""hone.callbacks, each with its real framework."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import sweeps
from support.frameworks import (
    FITS,
    GOALS,
    Trial,
    X,
    Y,
    fit_ignite,
    fit_keras,
    fit_lightning,
    fit_transformers,
    hugging_face_trainer,
    keras_model,
    trainer_arguments,
)
from support.program import PATIENCE_SECONDS, ROOT

from hone import callbacks, core

pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning:lightning"),
    pytest.mark.filterwarnings("ignore::DeprecationWarning"),
    pytest.mark.filterwarnings("ignore::FutureWarning:lightning"),
]
each_framework = pytest.mark.parametrize("name", FITS)


def attempt(trial, fit, *arguments, **options):
    with trial.attempt(core.init) as context:
        return fit(context, *arguments, **options)


@each_framework
def test_a_stopped_run_resumes_to_the_weights_and_validations_of_an_unbroken_one(name):
    whole, broken = Trial(GOALS[name]), Trial(GOALS[name])
    weights = attempt(whole, FITS[name])
    validations = whole.records(GOALS[name])
    assert [(r["step"], r["batches"], r["epochs"]) for r in validations] == [
        (4, 4, 1),
        (8, 8, 2),
        (12, 12, 3),
    ]
    layer_loss = ((X @ X.new_tensor(weights[:3])[:, None] + weights[3] - Y) ** 2).mean()
    assert validations[-1][GOALS[name]] == pytest.approx(float(layer_loss), rel=1e-5)
    assert whole.steps("train_loss")[-1] == whole.saved()[-1] == 12
    assert whole.records("progress")[-1]["progress"] == 1

    assert attempt(broken, FITS[name], 8) != weights
    assert broken.saved()[-1] == broken.steps(GOALS[name])[-1] == 8
    assert attempt(broken, FITS[name]) == weights
    assert broken.records(GOALS[name]) == validations
    assert len(set(broken.saved())) == len(broken.saved())


@pytest.mark.parametrize(
    ("name", "saved"), [("keras", 8), ("transformers", 6), ("lightning", 6), ("ignite", 6)]
)
def test_a_stop_within_an_epoch_saves_as_soon_as_the_framework_can_resume(name, saved):
    trial = Trial(GOALS[name])
    attempt(trial, FITS[name], 6)
    assert trial.saved()[-1] == saved
    assert trial.steps(GOALS[name]) == list(range(4, saved + 1, 4))
    attempt(trial, FITS[name])
    assert trial.steps(GOALS[name]) == [4, 8, 12]
    assert trial.saved()[-1] == 12


@each_framework
@pytest.mark.parametrize("length", [("epochs", [2]), ("batches", [8])], ids=["epochs", "batches"])
def test_training_ends_at_the_searchers_length(name, length):
    trial = Trial(GOALS[name], *length)
    attempt(trial, FITS[name])
    assert trial.steps(GOALS[name]) == [4, 8]
    assert max(trial.steps("step")) == trial.saved()[-1] == 8
    assert trial.records("progress")[-1]["progress"] == 1


@pytest.mark.parametrize(("unit", "length"), [("epoch", 2), ("step", 8)])
def test_the_searchers_time_may_be_named_in_the_singular(unit, length):
    trial = Trial("val_loss", unit, [length])
    attempt(trial, fit_ignite)
    assert [record[unit] for record in trial.records("val_loss")] == [length / 2, length]


@each_framework
def test_a_misspelt_searcher_metric_fails_at_the_first_validation(name):
    trial = Trial("accuracy")
    with pytest.raises(ValueError, match=f"'accuracy', but validation gives .*{GOALS[name]}"):
        attempt(trial, FITS[name])
    assert max(trial.steps("step")) == 4


@pytest.mark.parametrize("fit", [fit_keras, fit_lightning, fit_ignite])
def test_a_finished_run_goes_on_for_more_epochs_and_saves_only_when_told(fit):
    whole, longer = Trial("val_loss"), Trial("val_loss")
    weights = attempt(whole, fit, checkpoint_epochs=2)
    attempt(longer, fit, epochs=2, checkpoint_epochs=0)
    assert attempt(longer, fit, checkpoint_epochs=0) == weights
    assert whole.saved() == longer.saved() == [8, 12]
    assert longer.steps("val_loss") == [4, 8, 12]


def test_a_training_metric_can_be_the_searchers():
    trial = Trial("train_loss", "epochs", [3])
    attempt(trial, fit_keras)
    assert [record["epochs"] for record in trial.records("train_loss")] == [1, 2, 3]


def test_keras_drops_an_epoch_that_has_hardly_begun():
    whole, broken = Trial("val_loss"), Trial("val_loss")
    attempt(broken, fit_keras, 5, log_every=3)
    assert broken.saved() == broken.steps("val_loss") == [4]
    assert attempt(broken, fit_keras, log_every=3) == attempt(whole, fit_keras)
    assert broken.steps("train_loss") == [3, 4, 6, 8, 9, 12, 12]


def test_keras_resumes_in_the_second_of_two_fits():
    def twice(context, stop_at=None):
        shared = {"callback": callbacks.KerasCallback(context), "model": keras_model()}
        fit_keras(context, stop_at, epochs=1, **shared)
        weights = fit_keras(context, stop_at, epochs=2, **shared)
        shared["model"].evaluate(X.numpy(), Y.numpy(), verbose=0, callbacks=[shared["callback"]])
        return weights

    whole, broken = Trial("val_loss"), Trial("val_loss")
    attempt(broken, twice, 8)
    assert attempt(broken, twice) == attempt(whole, twice)
    assert broken.records("val_loss") == whole.records("val_loss")
    assert whole.records("test_loss")[0]["test_loss"] == pytest.approx(
        whole.records("val_loss")[2]["val_loss"]
    )


def test_the_trainer_validates_at_rungs_and_resumes_exactly_within_an_epoch():
    whole, broken = (Trial("eval_loss", "records", [12, 48]) for _ in range(2))
    weights = attempt(whole, fit_transformers, eval_strategy="no")
    assert [(r["step"], r["records"]) for r in whole.records("eval_loss")] == [(3, 12), (12, 48)]
    assert whole.saved() == [3, 12]
    assert (whole.run / "checkpoints/step-000012/model.safetensors").exists()
    attempt(broken, fit_transformers, 6, eval_strategy="no")
    assert attempt(broken, fit_transformers, eval_strategy="no") == weights
    assert broken.records("eval_loss") == whole.records("eval_loss")


def test_the_trainers_summary_and_later_evaluations_replace_nothing():
    trial = Trial("eval_loss")
    with trial.attempt(core.init) as context:
        arguments = trainer_arguments(
            save_strategy="best", metric_for_best_model="loss", greater_is_better=True
        )
        trainer = hugging_face_trainer(callbacks.TransformersCallback(context), arguments)
        trainer.train()
        trainer.evaluate(trainer.eval_dataset[:2])
        other = trainer.evaluate(trainer.eval_dataset[:2], metric_key_prefix="test")
    assert trial.steps("eval_loss") == [4, 8, 12]
    assert trial.steps("train_loss") == [2, 4, 6, 8, 10, 12]
    assert trial.records("test_loss") == [{"step": 12, "test_loss": other["test_loss"]}]
    assert trial.saved() == [4, 12]


def test_lightning_sorts_its_metrics_and_stops_after_a_validation_within_an_epoch():
    trial = Trial("val_loss")
    attempt(trial, fit_lightning, 6, val_check_interval=2)
    assert trial.saved() == trial.steps("val_loss") == [2, 4, 6]
    attempt(trial, fit_lightning, val_check_interval=2)
    assert [record["epochs"] for record in trial.records("val_loss")] == [0.5, 1, 1.5, 2, 2.5, 3]
    assert trial.steps("train_loss") == [2, 4, 6, 8, 10, 12]
    assert trial.steps("train_mean_loss") == [4, 8, 12]
    assert trial.steps("test_loss") == [12]
    assert not trial.records("train_val_loss") + trial.records("loss")


def test_a_script_that_would_start_over_is_told_how_to_resume():
    trial = Trial("val_loss")
    attempt(trial, fit_lightning, 4)
    with pytest.raises(RuntimeError, match=r"step-000004.*ckpt_path=callback\.resume_from"):
        attempt(trial, fit_lightning, resumes=False)
    with trial.attempt(core.init) as context, pytest.raises(RuntimeError, match="resume_from_checkpoint="):
        hugging_face_trainer(callbacks.TransformersCallback(context), trainer_arguments()).train()


def test_bad_arguments_are_named():
    with pytest.raises(TypeError, match=r"hone\.core\.init"):
        callbacks.KerasCallback(None)
    with pytest.raises(ValueError, match="checkpoint_epochs is -1"):
        attempt(Trial("val_loss"), fit_ignite, checkpoint_epochs=-1)


def test_two_ranks_stop_together_resume_and_report_once():
    paths = os.pathsep.join(str(ROOT / folder) for folder in ("python/src", "tests/python"))
    with subprocess.Popen(
        [sys.executable, "-m", "support.framework_ranks"],
        env={**os.environ, "PYTHONPATH": paths, "OMP_NUM_THREADS": "1"},
        start_new_session=True,
    ) as ranks:
        try:
            assert ranks.wait(PATIENCE_SECONDS) == 0
        except BaseException:
            os.killpg(ranks.pid, signal.SIGKILL)
            raise
    first, second = (json.loads(Path(f"rank-{rank}.json").read_text()) for rank in range(2))
    saved = {
        "keras": [4, 8, 12],
        "transformers": [6, 12],
        "lightning": [4, 6, 8, 12],
        "ignite": [4, 6, 8, 12],
    }
    for name in FITS:
        assert first[name]["weights"] == second[name]["weights"]
        assert (first[name]["saved"], first[name]["validated"]) == (saved[name], [4, 8, 12])


# The second trial learns nothing. After the rung it holds its next step until the searcher has stopped it.
SEARCHED = """
import sys, time
sys.path.append({tests!r})
from hone import core
from support import frameworks

with core.init() as context:
    is_weak = context.info.trial_id == 2
    def hold(is_time):
        while is_time and is_weak and not context.preempt.should_preempt():
            time.sleep(0.02)
    frameworks.signal_if = hold
    frameworks.fit_ignite(context, 5, epochs=100, rate=0 if is_weak else 0.05)
"""


def test_a_sweep_stops_the_weak_trial_and_the_other_ends_at_its_length():
    sweeps.write_experiment(
        entrypoint=[sys.executable, "train.py"],
        searcher=sweeps.halving(2, metric="val_loss", time_metric="epochs"),
        max_restarts=0,
    )
    script = SEARCHED.format(tests=str(ROOT / "tests/python"))
    sweeps.FILE.with_name("train.py").write_text(script)
    search = sweeps.sweep()
    assert search.each("state") == ["completed", "stopped"]
    assert (search.run(1).curve("epochs"), search.run(2).curve("epochs")) == ([1, 2], [1])
    assert search.checkpoints(1) == ["step-000008"]
    # The request may come before the next step has begun.
    assert search.checkpoints(2) in (["step-000004"], ["step-000004", "step-000005"])
