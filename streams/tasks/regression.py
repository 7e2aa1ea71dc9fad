"""One number a record. The only output is the prediction, and NaN in `y` marks no target."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..batch import Array
from .task import Task, band_names

if TYPE_CHECKING:
    from torch import Tensor

_FEWEST = 30
_BANDS = 5
_FOLLOWS, _EXPLAINS = 0.7, 0.05
"""A rank correlation with the targets that no model has while its R² is as low as this."""


class Regression(Task):
    """A residual r, in spreads of the target, counts as the chance 1/(1 + r²).

    Its log-odds are -2·ln|r|, so a reference's residual calibrates the model's by their ratio.

    >>> task = Regression(("price",), scale=(0, 10))
    >>> np.exp(-task.losses(np.array([[5.0], [15.0], [35.0]]), np.full(3, 5.0)))
    array([1. , 0.5, 0.1])
    """

    target = "amount"
    attacks = ("rank_error",)
    calibrated = ("lira_offline", "rmia_offline", "loss_difference")
    utility = ("mean_absolute_error", "root_mean_squared_error", "r2")

    def losses(self, outputs: Array, y: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.log1p(((outputs[:, 0] - y) / self._spread) ** 2)

    def errors(self, outputs: Array, y: Array) -> Array:
        return -np.expm1(-self.losses(outputs, y))

    def training_losses(self, outputs: "Tensor", targets: "Tensor") -> "Tensor":
        return (outputs[:, 0].float() - targets).square()

    def headline(self, outputs: Array, y: Array) -> float:
        return float(np.abs(outputs[:, 0] - y).mean())

    def utilities(self, outputs: Array, y: Array) -> dict[str, float]:
        squared = float(((outputs[:, 0] - y) ** 2).mean())
        explained = 1 - squared / y.var() if np.ptp(y) else np.nan
        return {"root_mean_squared_error": squared**0.5, "r2": explained}

    def signals(self, outputs: Array, y: Array) -> Mapping[str, Array]:
        return {"rank_error": np.abs(_ranks(outputs[:, 0]) - _ranks(y))}

    def doubts(self, outputs: Array, y: Array) -> list[str]:
        if len(y) < _FEWEST or not (np.ptp(outputs) and np.ptp(y)):
            return []
        follows = abs(np.corrcoef(_ranks(outputs[:, 0]), _ranks(y))[0, 1]) > _FOLLOWS
        if not (follows and self.utilities(outputs, y)["r2"] < _EXPLAINS):
            return []
        return [
            "The model's predictions follow the order of the targets but not their size, as when "
            "it has learned their logarithm or a scaled copy. Hand over a model whose predictions "
            "are on the scale of the label."
        ]

    @property
    def strata_names(self) -> Sequence[str]:
        return band_names(self.bands)

    def strata(self, y: Array) -> Array:
        return np.searchsorted(self.bands, y, side="right")

    def no_targets(self, rows: int) -> Array:
        return np.full(rows, np.nan)

    def invalid(self, y: Array) -> Array:
        return np.isinf(y)

    def training_targets(self, y: Array) -> Array:
        return ((y - self._centre) / self._spread).astype(np.float32)

    def from_network(self, outputs: Array) -> Array:
        return outputs.astype(np.float64) * self._spread + self._centre

    @property
    def _centre(self) -> float:
        return self.scale[0] if self.scale else 0.0

    @property
    def _spread(self) -> float:
        return self.scale[1] if self.scale else 1.0


def _ranks(values: Array) -> Array:
    """From 0 to 1, with ties at their middle."""
    below, up_to = (np.sort(values).searchsorted(values, side) for side in ("left", "right"))
    return (below + up_to) / (2 * max(1, len(values)))


def scale_and_bands(targets: Array) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """The mean and the spread of some targets, and the values at which each fifth begins.

    >>> scale_and_bands(np.array([0.0] * 8 + [5, 15]))
    ((2.0, 4.58257569495584), (5.0,))
    """
    centre = float(targets.mean())
    edges = np.quantile(targets, np.arange(1, _BANDS) / _BANDS, method="lower")
    # Where most targets are the lowest, such as zero, the others get a slice of their own.
    others = targets[targets > targets.min()]
    bands = np.unique(edges.clip(others.min())) if len(others) else others
    return (centre, float(targets.std()) or max(1.0, abs(centre))), tuple(bands.tolist())
