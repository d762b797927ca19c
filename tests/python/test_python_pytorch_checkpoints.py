"""hone.pytorch's checkpoints: resuming, starting from one, and loading its trial."""

import importlib
import json
import sys
from fractions import Fraction
from pathlib import Path

import pytest
import torch
from support.torch_trials import Noisy, Plain, checkpoints, fit, records, weights

from hone import pytorch
from hone.pytorch import Batch


def test_a_stop_after_any_batch_changes_nothing():
    """Within an update, an epoch and a report; and at the ends of each."""

    def attempt(output, **hparams):
        init = {"aggregation_frequency": 3, "output": output, "hparams": hparams, "metric": "loss"}
        return fit(Noisy, 23, init=init, validation_period=Batch(8), reporting_period=Batch(5))

    unbroken = attempt("unbroken")
    for batch in range(22):
        stopped = attempt("broken", stop_at=batch)
        assert stopped.result is None and max(checkpoints(stopped)) == batch + 1
    resumed = attempt("broken")
    assert torch.equal(weights(resumed.model), weights(unbroken.model)) and resumed.gain == unbroken.gain
    assert records(resumed, "loss") == records(unbroken, "loss")
    assert all(record in records(resumed, "train_loss") for record in records(unbroken, "train_loss"))


def test_another_run_goes_on_from_a_checkpoint_with_its_order_whatever_its_own_seed():
    unbroken = fit(Noisy, 14, checkpoint_period=Batch([6]))
    resumed = fit(Noisy, 14, init={"seed": 8}, latest_checkpoint=checkpoints(unbroken)[6])
    assert torch.equal(weights(resumed.model), weights(unbroken.model))


def test_a_trial_takes_only_the_weights_of_anothers_checkpoint(monkeypatch, tmp_path):
    source = fit(Plain, 5)
    monkeypatch.setenv("HONE_RUN", str(tmp_path / "trial"))
    monkeypatch.setenv("HONE_TRIAL_ID", "1")
    trial = fit(Plain, 0, latest_checkpoint=checkpoints(source)[5])
    assert torch.equal(weights(trial.model), weights(source.model))
    assert not trial.optimizer.state and list(checkpoints(trial)) == [0]


def test_a_checkpoint_is_plain_tensors_and_holds_no_secret():
    data = {"path": "s3://ada:hunter2@bucket/x", "secrets": {"a": "hunter2"}, "pad_token": "[PAD]"}
    data |= {"url": "https://host/x?token=hunter2&split=a", "database": "host=db password='a hunter2'"}
    data |= {
        "fetch": "get -v --password hunter2 --api-key 'a hunter2'",
        "words": ["get", "--token", "hunter2"],
    }
    config = {"data": data, "environment": {"environment_variables": ["KEY=hunter2"]}}
    trial = fit(Noisy, 4, init={"exp_conf": config, "hparams": {"hub_token": "hunter2", "rate": 0.5}})
    folder = checkpoints(trial)[4]
    state = torch.load(folder / "state_dict.pth", weights_only=True)
    assert state["models_state_dict"][0].keys() == trial.model.state_dict().keys()
    assert "hunter2" not in (folder / "load_data.json").read_text()

    loaded = pytorch.load_trial_from_checkpoint_path(folder, Noisy, hparams={"hub_token": "mine"})
    assert loaded.context.get_hparams() == {"hub_token": "mine", "rate": 0.5}
    assert loaded.context.get_data_config()["pad_token"] == "[PAD]"
    assert loaded.context.get_data_config()["url"] == "https://host/x?token=********&split=a"
    assert torch.equal(weights(loaded.model), weights(trial.model)) and loaded.gain == trial.gain != 1
    assert not loaded.model.training


def test_pickled_objects_load_in_a_resume_and_elsewhere_only_on_request(caplog):
    class Keeper(pytorch.PyTorchCallback):
        share = None

        def state_dict(self):
            return {"share": Fraction(1, 3)}

        def load_state_dict(self, state_dict):
            self.share = state_dict["share"]

    class Keeping(Plain):
        def build_callbacks(self):
            self.keeper = Keeper()
            return {"keeper": self.keeper}

    folder = checkpoints(fit(Keeping, 2, init={"output": "run"}))[2]
    assert fit(Keeping, 3, init={"output": "run"}).keeper.share == Fraction(1, 3)
    assert "holds fractions.Fraction" in caplog.text
    with pytest.raises(ValueError, match=r"holds fractions\.Fraction, so loading it could run code"):
        pytorch.load_trial_from_checkpoint_path(folder, Keeping)
    pytorch.load_trial_from_checkpoint_path(folder, Keeping, torch_load_kwargs={"weights_only": False})


def test_a_checkpoint_of_another_shape_or_a_later_format_is_refused():
    class Larger(Plain):
        def __init__(self, context):
            super().__init__(context)
            context.wrap_model(torch.nn.Linear(1, 1))

    folder = checkpoints(fit(Plain, 1))[1]
    with pytest.raises(ValueError, match="The checkpoint has 1 models, but the trial has 2"):
        fit(Larger, 2, latest_checkpoint=folder)
    (folder / "load_data.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(ValueError, match="newer Hone"):
        pytorch.load_trial_from_checkpoint_path(folder, Plain)


def test_each_checkpoint_builds_its_trial_from_the_source_that_trained_it(monkeypatch):
    Path("parts").mkdir()
    Path("notes.py").write_text("never imported")
    Path("own_trial.py").write_text(
        "from support.torch_trials import Plain\nfrom parts.sizes import ROWS\n"
        "class Own(Plain):\n    batch_size = ROWS\n"
    )
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    trials = []
    for size in 2, 5:
        Path("parts/sizes.py").write_text(f"ROWS = {size}")
        trials.append(fit(importlib.import_module("own_trial").Own, 3))
        for name in "own_trial", "parts", "parts.sizes":
            del sys.modules[name]

    for trial in trials:
        folder = checkpoints(trial)[3]
        loaded = pytorch.load_trial_from_checkpoint_path(folder)
        assert loaded.batch_size == trial.batch_size
        assert torch.equal(weights(loaded.model), weights(trial.model))
        code = sorted(str(path.relative_to(folder)) for path in folder.glob("code/**/*.*"))
        assert code == ["code/own_trial.py", "code/parts/sizes.py"]
    assert "own_trial" not in sys.modules
