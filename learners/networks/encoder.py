"""A table's records as a network's inputs: scaled, imputed and one-hot."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from ...streams.batch import Array
from ...streams.errors import InputError

if TYPE_CHECKING:
    from ...streams.dataset import Schema

_SLOTS = range(8, 65)
"""Categories of one column that get an input of their own: fewer, the more such columns."""
_ALL_SLOTS = 4096
_FREE = -1
_FARTHEST = 10.0
"""Standard deviations. One wild value would otherwise wreck a step."""


class Encoder(nn.Module):
    """Knows nothing but the records given to `fit`, so a holdout never shapes a model through it.

    Its output has each number, standardised, and 0 if missing; then a flag for each number that
    is missing; then for each categorical column its slots, one input that all other categories
    share, and a flag for missing. The width never changes.
    """

    numeric: Tensor
    categorical: Tensor
    centre: Tensor
    spread: Tensor
    slots: Tensor

    def __init__(self, schema: "Schema") -> None:
        super().__init__()
        self._categorical = np.array(schema.categorical, np.int64)
        self._numeric = np.setdiff1d(np.arange(schema.shape[0]), self._categorical)
        numbers, categories = len(self._numeric), len(self._categorical)
        slots = int(np.clip(_ALL_SLOTS // max(1, categories), _SLOTS[0], _SLOTS[-1]))
        self.width = 2 * numbers + categories * (slots + 2)
        # The sums stay in NumPy, since not every device has float64.
        self._count, self._mean, self._squares = np.zeros((3, numbers))
        self._slots = np.full((categories, slots), _FREE, np.float32)
        self._names, self._fixed = schema.features, False
        self.register_buffer("numeric", torch.tensor(self._numeric), persistent=False)
        self.register_buffer("categorical", torch.tensor(self._categorical), persistent=False)
        self._publish()

    def fix(self, bounds: Array, codes: Sequence[Array]) -> None:
        """Go by stated ranges and categories for good: `fit` then does nothing."""
        low, high = bounds.T
        # As if each column were spread evenly over its range.
        self._count, self._mean = np.ones(len(low)), (low + high) / 2
        self._squares = (high - low) ** 2 / 12
        for slots, stated, column in zip(self._slots, codes, self._categorical, strict=True):
            if len(stated) > len(slots):
                raise InputError(
                    f"dp.categories lists {len(stated):,} values of {self._names[column]!r}, more "
                    f"than the limit of {len(slots)}. List the commonest; the rest share one input."
                )
            slots[:] = np.pad(stated, (0, len(slots) - len(stated)), constant_values=_FREE)
        self._fixed = True
        self._publish()

    def fit(self, x: Array) -> None:
        """Add one window's training records to all that came before."""
        if self._fixed:
            return
        self._fit_numbers(x[:, self._numeric].astype(np.float64))
        for slots, column in zip(self._slots, self._categorical, strict=True):
            codes, counts = np.unique(x[~np.isnan(x[:, column]), column], return_counts=True)
            codes = codes[np.argsort(-counts, kind="stable")]
            new, free = codes[~np.isin(codes, slots)], np.flatnonzero(slots == _FREE)
            # A crowd of rare categories must leave room for a common one that comes later.
            taken = len(new) if len(new) <= len(free) else len(free) * 3 // 4
            slots[free[:taken]] = new[:taken]
        self._publish()

    def forward(self, x: Tensor) -> Tensor:
        numbers = x.index_select(1, self.numeric)
        scaled = ((numbers - self.centre) / self.spread).clamp(-_FARTHEST, _FARTHEST)
        parts = [scaled.nan_to_num(0.0), numbers.isnan()]
        if len(self.categorical):
            codes = x.index_select(1, self.categorical).unsqueeze(2)
            hot, missing = codes == self.slots, codes.isnan()
            other = ~(hot.any(dim=2, keepdim=True) | missing)
            parts.append(torch.cat([hot, other, missing], dim=2).flatten(1))
        return torch.cat([part.to(scaled.dtype) for part in parts], dim=1)

    def fitted(self) -> dict[str, Tensor]:
        """All that it has learned, from which `restore` goes on exactly."""
        state = {"count": self._count, "mean": self._mean, "squares": self._squares}
        return {name: torch.tensor(v) for name, v in (state | {"slots": self._slots}).items()}

    def restore(self, fitted: Mapping[str, Tensor]) -> None:
        own = self.fitted()
        if {n: t.shape for n, t in own.items()} != {n: t.shape for n, t in fitted.items()}:
            raise RuntimeError("Their encoder is for other columns.")
        if any(fitted[name].dtype != own[name].dtype for name in own):
            raise RuntimeError("Their encoder was converted to another precision.")
        if self._fixed and not all(torch.equal(own[name], fitted[name]) for name in own):
            raise RuntimeError(
                "Their encoder is not the one that dp.bounds and dp.categories give."
            )
        self._count, self._mean, self._squares, self._slots = (
            fitted[name].numpy().copy() for name in own
        )
        self._publish()

    def _fit_numbers(self, values: Array) -> None:
        """Chan's merge of means and sums of squares."""
        count = (~np.isnan(values)).sum(axis=0)
        mean = np.nansum(values, axis=0) / np.maximum(count, 1)
        total = self._count + count
        step, share = mean - self._mean, count / np.maximum(total, 1)
        squares = np.nansum((values - mean) ** 2, axis=0)
        self._squares = self._squares + squares + step**2 * self._count * share
        self._count, self._mean = total, self._mean + step * share

    def _publish(self) -> None:
        spread = np.sqrt(self._squares / np.maximum(self._count, 1))
        # Below float32's own resolution a column is constant, and what is left is rounding.
        varies = spread > np.maximum(1e-8 * np.abs(self._mean), 1e-30)
        spread = np.where(varies, spread, np.maximum(1, np.abs(self._mean)))
        for name, values in (("centre", self._mean), ("spread", spread), ("slots", self._slots)):
            tensor = torch.tensor(values.astype(np.float32), device=self.numeric.device)
            if hasattr(self, name):  # in place, or a CUDA graph is recorded anew for each window
                getattr(self, name).copy_(tensor)
            else:
                self.register_buffer(name, tensor, persistent=False)
