"""`python -m hone.launch` starts one process for each slot. It has no names to import."""

__all__: list[str] = []
