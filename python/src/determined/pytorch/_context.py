from __future__ import annotations

import importlib.util
import logging
from typing import Any

import torch

from determined import core
from determined._info import get_cluster_info, with_defaults
from determined._missing import complaint
from hone import pytorch
from hone.pytorch._amp import autocast_forward
from hone.pytorch._context import Optimizer
from hone.pytorch._device import choose_device

logger = logging.getLogger("determined.pytorch")


class PyTorchExperimentalContext:
    def __init__(self, parent: PyTorchTrialContext) -> None:
        self._parent = parent
        self.disable_auto_to_device = parent.disable_auto_to_device
        self.disable_dataset_reproducibility_checks = parent.disable_dataset_reproducibility_checks

    def use_amp(self) -> None:
        """On a CPU, Determined stays in float32."""
        if self._parent.device.type != "cpu":
            self._parent.use_amp()


class PyTorchTrialContext(pytorch.PyTorchTrialContext):
    distributed: core.DistributedContext
    _core_class = core.Context
    _distributed_class = core.DistributedContext
    _logs_to_tensorboard = True

    @property
    def experimental(self) -> PyTorchExperimentalContext:
        return PyTorchExperimentalContext(self)

    @property
    def _core(self) -> Any:
        """Private there, and yet the only way to the Core API."""
        return self.core

    def wrap_model(self, model: torch.nn.Module, **options: Any) -> torch.nn.Module:
        """A trial that did not ask for torch_distributed was written for Horovod, which wraps no model."""
        entrypoint = str(self._config.get("entrypoint"))
        is_for_ddp = (
            get_cluster_info() is None or "torch_distributed" in entrypoint or "torchrun" in entrypoint
        )
        return super().wrap_model(model, **{"ddp": is_for_ddp, **options})

    def wrap_optimizer(
        self,
        optimizer: Optimizer,
        backward_passes_per_step: int = 1,
        fp16_compression: bool | None = None,
        average_aggregated_gradients: bool | None = None,
    ) -> Optimizer:
        """Any number of backward passes works without being announced."""
        if fp16_compression and self.distributed.size > 1 and self.distributed.rank == 0:
            logger.warning("fp16_compression has no effect: gradients are exchanged as they are.")
        return super().wrap_optimizer(optimizer, average_aggregated_gradients=average_aggregated_gradients)

    def autocast_forward_pass(self, to_wrap: torch.nn.Module) -> torch.nn.Module:
        if self.device.type != "cpu":
            autocast_forward(to_wrap, self.device, self._device.half)
        return to_wrap

    def get_experiment_config(self) -> dict[str, Any]:
        return with_defaults(
            self._config,
            self.distributed.size,
            optimizations={"aggregation_frequency": self._aggregation},
            records_per_epoch=0,
            scheduling_unit=100,
        )

    def get_experiment_id(self) -> int:
        """0 outside a trial, as is the trial's."""
        return (self._run and self._run.info.experiment_id) or 0

    def get_trial_id(self) -> int:
        return (self._run and self._run.info.trial_id) or 0

    def set_enable_tensorboard_logging(self, enable_tensorboard_logging: bool) -> None:
        self._logs_to_tensorboard = enable_tensorboard_logging

    def get_enable_tensorboard_logging(self) -> bool:
        return self._logs_to_tensorboard

    def _on_report(self, group: str, step: int, metrics: dict[str, Any]) -> None:
        if self._logs_to_tensorboard and importlib.util.find_spec("tensorboard") is not None:
            for name, value in metrics.items():
                prefix = "val_" if group == "validation" and not name.startswith("val") else ""
                self.get_tensorboard_writer().add_scalar(f"Determined/{prefix}{name}", value, step)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(complaint(f"determined.pytorch.PyTorchTrialContext.{name}"))


class CheckpointLoadContext(PyTorchTrialContext):
    """For building a trial outside any run. Its models stay on the CPU."""

    def __init__(self, hparams: dict[str, Any] | None = None, exp_conf: dict[str, Any] | None = None) -> None:
        super().__init__(None, choose_device("cpu"), hparams or {}, exp_conf or {}, seed=0)
