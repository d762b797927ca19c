"""Hone for Python: report from your own training code, and drive experiments from a notebook."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

__all__ = ["Client", "core", "predict", "train"]

if TYPE_CHECKING:
    from hone import core
    from hone.client import Client
    from hone.engine import predict, train
else:
    _HOMES = {"Client": "hone.client", "predict": "hone.engine", "train": "hone.engine"}

    def __getattr__(name: str) -> object:
        if name in _HOMES:
            return getattr(importlib.import_module(_HOMES[name]), name)
        if name in ("callbacks", "client", "core", "engine", "pytorch"):
            return importlib.import_module(f"hone.{name}")
        raise AttributeError(f"module 'hone' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
