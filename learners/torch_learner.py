"""Gradient descent on one window after another."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np
import safetensors.numpy
import safetensors.torch
import torch
from torch import Tensor

from ..streams.batch import Batch
from ..streams.dataset import Schema
from ..streams.errors import RunError
from ..streams.registry import resolve
from ..streams.seeds import derive_seed
from .buffer import ReplayBuffer, refill
from .hardware import choose_device, choose_precision
from .network import Network, to_safetensors
from .objectives import OBJECTIVES, Minibatch, Objective
from .pretrained import load_pretrained
from .seams import WEIGHTS
from .settings import LearnerSettings

_OPTIMISER = "optimiser.safetensors"
_BUFFER = "buffer.safetensors"


class TorchLearner:
    def __init__(self, settings: LearnerSettings, schema: Schema, key: bytes) -> None:
        self._settings, self._key = settings, key
        self._device = choose_device(settings.device)
        self._precision = choose_precision(settings.precision, self._device)
        self._objective: Objective = resolve(settings.objective, OBJECTIVES, "objective")
        torch.manual_seed(derive_seed(key, "weights"))
        self._network = Network(settings.model, schema).to(self._device)
        parameters = list(self._network.parameters())
        rate, decay = settings.learning_rate, settings.weight_decay
        self._optimiser = (
            torch.optim.Adam(parameters, rate, weight_decay=decay, fused=True)
            if settings.optimiser == "adam"
            else torch.optim.SGD(parameters, rate, momentum=0.9, weight_decay=decay, fused=True)
        )
        half = self._precision == torch.float16
        self._scaler = torch.GradScaler(self._device.type, enabled=half)
        self._buffer: ReplayBuffer | None = None

    def begin(self) -> None:
        if self._settings.weights:
            load_pretrained(self._network, self._settings.weights)

    def learn(self, records: Batch, window: int, first_epoch: int) -> Iterator[float | None]:
        x, y = records.x, records.y
        # A snapshot from within this window has been fitted to it already.
        if self._network.encoder is not None and first_epoch == 1:
            self._network.encoder.fit(x)
        if self._buffer is not None:
            x, y = np.concatenate([x, self._buffer.x]), np.concatenate([y, self._buffer.y])
        # The window crosses to the device once, as it travels: images as uint8.
        inputs, labels = (torch.tensor(column, device=self._device) for column in (x, y))
        del x, y
        for epoch in range(first_epoch, self._settings.epochs + 1):
            torch.manual_seed(derive_seed(self._key, "epoch", window, epoch))
            loss = self._epoch(inputs, labels) if len(labels) else None
            if loss is not None and not (math.isfinite(loss) and self._weights_are_finite()):
                raise RunError(
                    f"training diverged in epoch {epoch} of window {window}: the loss or the "
                    "weights are no longer finite. The last good snapshot is kept. Start a new "
                    "run with a lower learner.learning_rate."
                )
            if epoch == self._settings.epochs and (size := self._settings.buffer):
                seed = derive_seed(self._key, "buffer", window)
                self._buffer = refill(self._buffer, records.x, records.y, size, seed)
            yield loss

    def _epoch(self, inputs: Tensor, labels: Tensor) -> float:
        self._network.train()
        order = torch.randperm(len(labels)).to(self._device)
        # Near-equal steps: a short last one would give its few records an outsized gradient.
        steps = order.tensor_split(math.ceil(len(order) / self._settings.batch_size))
        total = torch.zeros((), device=self._device)
        mixed = self._precision != torch.float32
        for rows in steps:
            # Batch normalisation refuses a single record.
            rows = rows if len(rows) > 1 else rows.repeat(2)
            batch = Minibatch(inputs.index_select(0, rows), labels.index_select(0, rows))
            with torch.autocast(self._device.type, self._precision if mixed else None, mixed):
                loss = self._objective(self._network, batch)
            self._optimiser.zero_grad()
            self._scaler.scale(loss).backward()
            self._scaler.step(self._optimiser)
            self._scaler.update()
            total += loss.detach()  # read once an epoch, since reading waits for the device
        return total.item() / len(steps)

    def _weights_are_finite(self) -> bool:
        tensors = [t for t in self._network.state_dict().values() if t.is_floating_point()]
        return bool(torch.stack([tensor.sum() for tensor in tensors]).isfinite().all())

    def snapshot(self) -> dict[str, bytes]:
        state = {
            f"{index}.{name}": tensor
            for index, moments in self._optimiser.state_dict()["state"].items()
            for name, tensor in moments.items()
        }
        if scaler := self._scaler.state_dict():
            state["scaler"] = torch.tensor([scaler["scale"], scaler["_growth_tracker"]])
        parts = {WEIGHTS: self._network.weights(), _OPTIMISER: to_safetensors(state)}
        if self._buffer is not None:
            parts[_BUFFER] = safetensors.numpy.save(vars(self._buffer))
        return parts

    def restore(self, parts: Mapping[str, bytes]) -> None:
        self._network.load_weights(parts[WEIGHTS])
        stored = safetensors.torch.load(parts[_OPTIMISER])
        if (scaler := stored.pop("scaler", None)) is not None and self._scaler.is_enabled():
            progress = {"scale": scaler[0].item(), "_growth_tracker": int(scaler[1])}
            self._scaler.load_state_dict(self._scaler.state_dict() | progress)
        parameters = list(self._network.parameters())
        state: dict[int, dict[str, Tensor]] = defaultdict(dict)
        for key, tensor in stored.items():
            index, name = key.split(".")
            # A fused optimiser walks raw memory, so its moments must be laid out as the weights.
            like = parameters[int(index)]
            same = tensor.shape == like.shape
            state[int(index)][name] = torch.empty_like(like).copy_(tensor) if same else tensor
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": state})
        if _BUFFER in parts:
            self._buffer = ReplayBuffer(**safetensors.numpy.load(parts[_BUFFER]))
