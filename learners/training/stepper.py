"""Optimiser steps in the precision that the settings call for."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from functools import partial
from typing import Any, TypeVar, cast

import torch
from torch import Tensor
from torch.optim import Optimizer

from ...streams.errors import InputError
from ..networks.device import choose_precision
from ..networks.network import Network, to_safetensors
from .captured import CapturedSteps

T = TypeVar("T")


class Stepper:
    def __init__(self, network: Network, optimiser: Optimizer, precision: str) -> None:
        self._network, self._optimiser, self._device = network, optimiser, network.device
        self._precision = choose_precision(precision, self._device)
        self._scaler = torch.GradScaler(self._device.type, enabled=self._precision == torch.float16)
        self._forward, self._passes = network, nullcontext
        self._captures = False

    def compile(self, batch_size: int) -> None:
        """From the next step on, which is when the work of compiling is done."""
        from .compiled import Compiled

        compiled = Compiled(self._network, batch_size)
        self._forward, self._passes = cast(Network, compiled), compiled.step

    def capture(self) -> None:
        """Replay the steps as CUDA graphs. Batches must then be `Minibatch`es."""
        if self._device.type != "cuda":
            raise InputError(
                f"learner.cuda_graph needs a CUDA card, and the learner is on {self._device}. "
                "Leave it out."
            )
        if self._scaler.is_enabled():
            raise InputError(
                "learner.cuda_graph does not capture float16's loss scaling. Set "
                "learner.precision to float32, or leave the graph out."
            )
        self._captures = True

    def descend(self, loss_of: Callable[[Network, T], Tensor], batches: Iterable[T]) -> float:
        """One step for each batch, and their mean loss."""
        self._network.train()
        total, steps = torch.zeros((), device=self._device), 0
        eager = partial(self._step, loss_of)
        step = self._captured(eager) if self._captures else eager
        for batch in batches:
            total += step(batch)  # read once an epoch, since reading waits for the device
            steps += 1
        return total.item() / max(1, steps)

    def _captured(self, step: Callable[[Any], Tensor]) -> Callable[[Any], Tensor]:
        return CapturedSteps(step, self._optimiser, self._device)

    def _step(self, loss_of: Callable[[Network, T], Tensor], batch: T) -> Tensor:
        # First, since a CUDA graph reuses the memory of the last step's gradients.
        self._optimiser.zero_grad()
        mixed = self._precision != torch.float32
        # A graph must hold the casts of the weights, which a cache would keep out of it.
        casts = self._device.type, self._precision if mixed else None, mixed, not self._captures
        with self._passes():
            with torch.autocast(*casts):
                loss = loss_of(self._forward, batch)
            self._scaler.scale(loss).backward()
        self._scaler.step(self._optimiser)
        self._scaler.update()
        return loss.detach()

    def stored(self) -> bytes | None:
        """How far float16's loss scale has adapted. Other precisions have no state."""
        if not (scaler := self._scaler.state_dict()):
            return None
        progress = torch.tensor([scaler["scale"], scaler["_growth_tracker"]])
        return to_safetensors({"scaler": progress})

    def restore(self, stored: bytes) -> None:
        if self._scaler.is_enabled():
            import safetensors.torch  # here, for the reason that `network` gives

            scale, growth = safetensors.torch.load(stored)["scaler"].tolist()
            progress = {"scale": scale, "_growth_tracker": int(growth)}
            self._scaler.load_state_dict(self._scaler.state_dict() | progress)
