"""Which records belong to one unit, and which units an earlier window has trained on."""

from dataclasses import dataclass

import numpy as np
import safetensors.numpy

from ...streams.batch import Array, Batch
from ...streams.formats import Format
from ...streams.holdout import Holdout
from .accountant import same_span
from .canaries import CANARY

FORMAT = Format()


@dataclass(frozen=True)
class Units:
    """A window's units, each a stretch of `rows`."""

    rows: Array
    starts: Array
    sizes: Array

    def __len__(self) -> int:
        return len(self.sizes)


class SeenUnits:
    """An exact set of 63-bit keyed hashes, which is emptied after every `span` windows.

    Whether a unit trains must depend on no other unit. That rules out a Bloom filter, and a set
    that is emptied when it is full.
    """

    def __init__(self, holdout: Holdout, span: int) -> None:
        self._holdout, self._span, self._window = holdout, span, 0
        self._earlier = self._current = np.empty(0, np.int64)

    def admit(self, records: Batch, window: int) -> tuple[Units, bool]:
        """The units that may train in this window, and whether any other was turned away."""
        if window != self._window:
            met = np.sort(np.concatenate([self._earlier, self._current]))
            self._earlier = met if same_span(window, self._window, self._span) else met[:0]
            self._window, self._current = window, met[:0]
        hashes = self._hashes(records)
        rows = np.argsort(hashes, kind="stable")
        units, starts, sizes = np.unique(hashes[rows], return_index=True, return_counts=True)
        new = ~np.isin(units, self._earlier, assume_unique=True)
        if self._span > 1:
            self._current = np.union1d(self._current, units[new])
        return Units(rows, starts[new], sizes[new]), not new.all()

    def dump(self) -> bytes:
        head = np.array([FORMAT.version, self._window])
        return safetensors.numpy.save(
            {"head": head, "earlier": self._earlier, "current": self._current}
        )

    def restore(self, content: bytes) -> None:
        stored = safetensors.numpy.load(content)
        stored = FORMAT.upgraded(stored, int(stored["head"][0]), "the snapshot's list of units")
        self._window = int(stored["head"][1])
        self._earlier, self._current = stored["earlier"], stored["current"]

    def _hashes(self, records: Batch) -> Array:
        hashes = self._holdout.roles(records).priority
        if CANARY in records.attributes:
            # Negative, so that a canary is a unit of its own even if its content is another's.
            numbers = records.attributes[CANARY].astype(np.int64)
            hashes = np.where(numbers > 0, -numbers, hashes)
        return hashes
