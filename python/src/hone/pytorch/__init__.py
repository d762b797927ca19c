"""The class API: describe a PyTorch training as a PyTorchTrial, and the Trainer runs it."""

from hone.pytorch._callback import PyTorchCallback
from hone.pytorch._context import PyTorchTrialContext
from hone.pytorch._data import DataLoader
from hone.pytorch._init import init
from hone.pytorch._load import load_trial_from_checkpoint_path
from hone.pytorch._lr_scheduler import LRScheduler
from hone.pytorch._reducers import MetricReducer, Reducer
from hone.pytorch._trainer import Trainer
from hone.pytorch._trial import PyTorchTrial
from hone.pytorch._units import Batch, Epoch, TrainUnit

__all__ = [
    "Batch",
    "DataLoader",
    "Epoch",
    "LRScheduler",
    "MetricReducer",
    "PyTorchCallback",
    "PyTorchTrial",
    "PyTorchTrialContext",
    "Reducer",
    "TrainUnit",
    "Trainer",
    "init",
    "load_trial_from_checkpoint_path",
]
