"""Optimiser steps in the precision that the settings call for."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from typing import TypeVar, cast

import torch
from torch import Tensor
from torch.optim import Optimizer

from ..networks.device import choose_precision
from ..networks.network import Network, to_safetensors

T = TypeVar("T")


class Stepper:
    def __init__(self, network: Network, optimiser: Optimizer, precision: str) -> None:
        self._network, self._optimiser, self._device = network, optimiser, network.device
        self._precision = choose_precision(precision, self._device)
        self._scaler = torch.GradScaler(self._device.type, enabled=self._precision == torch.float16)
        self._forward, self._passes = network, nullcontext

    def compile(self, batch_size: int) -> None:
        """From the next step on, which is when the work of compiling is done."""
        from .compiled import Compiled

        compiled = Compiled(self._network, batch_size)
        self._forward, self._passes = cast(Network, compiled), compiled.step

    def descend(self, loss_of: Callable[[Network, T], Tensor], batches: Iterable[T]) -> float:
        """One step for each batch, and their mean loss."""
        self._network.train()
        total, steps = torch.zeros((), device=self._device), 0
        mixed = self._precision != torch.float32
        for batch in batches:
            # First, since a CUDA graph reuses the memory of the last step's gradients.
            self._optimiser.zero_grad()
            with self._passes():
                with torch.autocast(self._device.type, self._precision if mixed else None, mixed):
                    loss = loss_of(self._forward, batch)
                self._scaler.scale(loss).backward()
            self._scaler.step(self._optimiser)
            self._scaler.update()
            total += loss.detach()  # read once an epoch, since reading waits for the device
            steps += 1
        return total.item() / max(1, steps)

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
