"""det.get_cluster_info()"""

from __future__ import annotations

import functools
import os
import socket
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from determined._missing import complaint
from hone._trees import overlaid
from hone.core import Info
from hone.core._info import is_trial, read_info, variable


def with_defaults(config: dict[str, Any], slots: int, **more: Any) -> dict[str, Any]:
    """The experiment file, over those of Determined's defaults that scripts look up."""
    defaults = {"data": {}, "resources": {"slots_per_trial": slots}, "searcher": {"smaller_is_better": True}}
    return overlaid({**defaults, **more}, {key: value for key, value in config.items() if value is not None})


@dataclass
class TrialInfo:
    trial_id: int | None
    experiment_id: int | None
    trial_seed: int
    hparams: dict[str, Any]
    _config: dict[str, Any] = field(repr=False)  # private there, and yet the only way to the config


class ClusterInfo(Info):
    task_type = "TRIAL"

    @functools.cached_property
    def trial(self) -> TrialInfo:
        config = with_defaults(self.config, self.slots, hyperparameters={})
        return TrialInfo(self.trial_id, self.experiment_id, self.seed, variable("HONE_HPARAMS", {}), config)

    @property
    def _trial_info(self) -> TrialInfo:
        return self.trial

    @property
    def user_data(self) -> dict[str, Any]:
        return self.data

    @property
    def master_url(self) -> str:
        """Empty in `hone sweep`, which has no server."""
        return os.environ.get("HONE_SERVER", "")

    @property
    def agent_id(self) -> str:
        return socket.gethostname()

    @property
    def task_id(self) -> str:
        return f"{self.experiment_id}.{self.trial_id}"

    @property
    def allocation_id(self) -> str:
        return f"{self.task_id}.{self.restarts + 1}"

    @property
    def container_addrs(self) -> list[str]:
        """A trial is told the first machine's address alone, so the others' are empty."""
        return [os.environ.get("MASTER_ADDR") or "127.0.0.1"] + [""] * (variable("HONE_NODES", 1) - 1)

    @property
    def container_rank(self) -> int:
        return variable("HONE_NODE_RANK", 0)

    @property
    def container_slot_counts(self) -> list[int]:
        return [len(self.slot_ids)] * len(self.container_addrs)

    @property
    def slot_ids(self) -> list[int]:
        return list(range(self.slots // len(self.container_addrs)))

    @property
    def gpu_uuids(self) -> list[str]:
        """As CUDA_VISIBLE_DEVICES names them, which may be by number."""
        return [name for name in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",") if name]

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(complaint(f"determined.ClusterInfo.{name}"))


@functools.cache
def get_cluster_info() -> ClusterInfo | None:
    """None outside a trial."""
    return ClusterInfo(**vars(read_info(Path(os.environ["HONE_RUN"]).absolute()))) if is_trial() else None
