"""All that is random in DP-SGD. Whoever could replay it could take the noise off again."""

import math

import numpy as np
import torch
from torch import Tensor

from ...streams.batch import Array
from ...streams.seeds import derive_seed


class Randomness:
    """The draws of one pass, from 128 bits of system entropy unless there is a `seed`."""

    def __init__(self, seed: int | None, key: bytes, window: int, epoch: int) -> None:
        fixed = None if seed is None else derive_seed(key, "noise", seed, window, epoch)
        # Not torch's generator, which on the CPU keeps only 32 bits of its seed.
        self._random = np.random.default_rng(fixed)
        torch.manual_seed(self._seed())

    def sample(self, units: int, rate: float) -> Array:
        """Poisson sampling: each unit by a coin of its own."""
        return np.flatnonzero(self._random.random(units) < rate)

    def choose(self, rows: Array, count: int) -> Array:
        return self._random.choice(rows, count, replace=False)

    def stir(self) -> None:
        """Reseed dropout and augmentation. Known draws would shift with each unit's presence."""
        torch.default_generator.manual_seed(self._seed())

    def noise(self, size: int, deviation: float, device: torch.device) -> Tensor:
        if device.type == "cpu":
            return self._box_muller((size + 1) // 2, deviation)[:size]
        generator = torch.Generator(device).manual_seed(self._seed())
        return torch.randn(size, generator=generator, device=device).mul_(deviation)

    def _box_muller(self, pairs: int, deviation: float) -> Tensor:
        """NumPy's own normals are drawn one by one, and would be much of a step's time."""
        bits = self._random.bit_generator.random_raw(pairs).view(np.int32)
        both = torch.from_numpy(bits).float()
        uniform, angle = both.view(2, pairs)
        radius = uniform.abs().add_(0.5).mul_(2**-31).log_().mul_(-2).sqrt_().mul_(deviation)
        torch.cos(angle.mul_(math.pi * 2**-31), out=uniform).mul_(radius)
        angle.sin_().mul_(radius)
        return both

    def _seed(self) -> int:
        return int(self._random.integers(2**63))
