"""How much a stream varies when nothing changes, which is more if its records come in clusters."""

import math
from typing import Any

import numpy as np

from ...streams.batch import Array
from ..packing import pack, unpack

PIECES = 8
"""A block is cut into this many, so that clusters show from the first block on."""
_BLOCKS = 32
"""How many of the latest blocks count."""
_FEWEST_STEPS = 5
"""Until there are this many, a run of changes cannot be told from the stream's usual noise."""
_MEDIAN, _TRIMMED = 0.455, 0.62
"""A chi-square's median with one degree of freedom, and the mean of the least six of seven."""


class Variation:
    """Estimates each series' design effect: its variance over that of independent records.

    It goes by scatters, which are squared differences between neighbours, in units of their mean
    for independent records. A real change is one large scatter among many, which the estimates
    pass over, so that it does not blunt the test for the next.
    """

    def __init__(self, state: list[Any] | None = None) -> None:
        self._inside, self._steps = map(unpack, state) if state else np.empty((2, 0, 0), np.float32)

    def state(self) -> list[Any]:
        return [pack(self._inside), pack(self._steps)]

    def observe(self, inside: Array, step: Array | None) -> Array:
        """The design effects by which to judge a block.

        `inside` holds the scatters between its pieces, and `step` that from the block before. The
        step is what is being judged, so it counts only for later blocks.
        """
        self._inside = _appended(self._inside, np.sort(inside, axis=0)[:-1].mean(axis=0))
        factor = self._factor()
        if step is not None:
            self._steps = _appended(self._steps, step)
        return factor

    def _factor(self) -> Array:
        """It is 1 unless the scatters are clearly too large for that, and errs high on few."""
        from scipy.special import chdtri  # Slow to import.

        doubt, steps = 1 / math.sqrt(len(self._inside)), len(self._steps)
        factor = 1 + _excess(self._inside.mean(axis=0), doubt) / _TRIMMED * (1 + 3 * doubt)
        if steps:
            # A window that is sorted, or holds one whole cycle, varies within and not between.
            factor = np.minimum(factor, self._steps.sum(axis=0) / chdtri(steps, 0.99))
        if steps >= _FEWEST_STEPS:
            doubt = 2 / math.sqrt(steps)
            median = np.sort(self._steps, axis=0)[(steps - 1) // 2]
            # The mean is the sharper estimate, unless a real change has raised it.
            between = np.minimum(_excess(median, doubt) / _MEDIAN, self._steps.mean(axis=0))
            factor = np.maximum(factor, 1 + between * (1 + doubt))
        return np.maximum(factor, 1)


def _excess(scatter: Array, doubt: float) -> Array:
    return np.maximum(scatter - 1 - doubt, 0)


def _appended(history: Array, row: Array) -> Array:
    return np.array([*history[1 - _BLOCKS :], row], np.float32)
