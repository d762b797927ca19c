"""Hone's own training and prediction, by running the `hone` program."""

from hone._table import Table
from hone.engine._predict import predict
from hone.engine._process import EngineError
from hone.engine._train import Run, train

__all__ = ["EngineError", "Run", "Table", "predict", "train"]
