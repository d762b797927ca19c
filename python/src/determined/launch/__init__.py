"""Determined's launchers, over hone.launch."""

from determined._missing import not_covered

__all__: list[str] = []

__getattr__ = not_covered(__name__)
