"""The package's public names, which are kept for good."""

import ast
import pydoc
import sys

from support.program import ROOT

import hone

SOURCE = ROOT / "python/src"
PUBLIC = {
    "hone": "Client core predict train",
    "hone.callbacks": "IgniteCallback KerasCallback LightningCallback TransformersCallback",
    "hone.client": "Checkpoint Client Experiment Model ServerError Table Trial Version",
    "hone.core": """CheckpointContext Context DistributedContext Info InvalidHP PreemptContext PreemptMode
        RankError SearcherContext TrainContext init""",
    "hone.engine": "EngineError Run Table predict train",
    "hone.launch": "",
    "hone.pytorch": """Batch DataLoader Epoch LRScheduler MetricReducer PyTorchCallback PyTorchTrial
        PyTorchTrialContext Reducer TrainUnit Trainer init load_trial_from_checkpoint_path""",
}


def stated_names(package):
    """Each public module's __all__, or None. They are read, since importing some takes a framework."""
    stated = {}
    for source in (SOURCE / package).rglob("*.py"):
        module = ".".join(source.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__")
        if "._" not in module:
            own = [
                node for node in ast.parse(source.read_text()).body if ast.unparse(node).startswith("__all__")
            ]
            stated[module] = ast.literal_eval(own[0].value) if own else None
    return stated


def test_the_package_offers_these_names_and_no_others():
    assert stated_names("hone") == {module: names.split() for module, names in PUBLIC.items()}
    assert dir(hone) == PUBLIC["hone"].split()


def test_help_on_the_callbacks_needs_no_framework(monkeypatch):
    for framework in ("ignite", "keras", "lightning", "pytorch_lightning", "transformers"):
        monkeypatch.setitem(sys.modules, framework, None)
    assert dir(hone.callbacks) == []
    assert "KerasCallback" in pydoc.render_doc(hone.callbacks)


def test_each_module_of_the_layer_states_its_names():
    assert [module for module, names in stated_names("determined").items() if names is None] == []
