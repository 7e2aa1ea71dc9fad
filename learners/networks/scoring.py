"""A snapshot's network, asked for its class scores or its features."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ...streams.batch import Array
from ...streams.dataset import Schema
from ..recipe import Recipe
from .device import choose_device
from .network import Network, build_network

# Input values in one forward pass: what a CPU's cache holds, and what fills a GPU.
_CHUNK = {"cpu": 200_000, "mps": 2_000_000, "cuda": 6_000_000}


def rows_at_once(network: Network) -> int:
    return max(8, _CHUNK[network.device.type] // math.prod(network.shape))


class TorchModel:
    """Always float32: half precision would tie scores, and blur the low-FPR end of the ROC."""

    def __init__(self, recipe: Recipe, schema: Schema, device: str) -> None:
        self._device = choose_device(device)
        self._network = build_network(recipe, schema).to(self._device).eval()
        self._rows = rows_at_once(self._network)

    def load(self, weights: bytes) -> None:
        self._network.load_weights(weights)

    def scores(self, x: Array) -> Array:
        network = self._network
        return network.task.from_network(self._outputs(network, x, network.classes))

    def features(self, x: Array) -> Array:
        """Raises an `InputError` that says why, if the model has none."""
        network = self._network
        return self._outputs(lambda part: network.with_features(part)[1], x, network.width)

    @torch.inference_mode()
    @torch.backends.cudnn.flags(enabled=True, allow_tf32=False)  # TF32 has float16's precision
    def _outputs(self, forward: Callable[[Tensor], Tensor], x: Array, width: int) -> Array:
        parts = [
            forward(torch.tensor(x[start : start + self._rows], device=self._device))
            for start in range(0, len(x), self._rows)
        ]
        if not parts:
            return np.empty((0, width), np.float32)
        return torch.cat(parts).float().cpu().numpy()
