"""The columns that a descent trains on, as numbers."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...streams.batch import Array, Batch


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """A domain or match has the same number in every window and for every client."""

    x: Array
    y: Array
    domain: Array | None = None
    match: Array | None = None

    @staticmethod
    def of(records: Batch, sources: Sequence[str]) -> "TrainingSet":
        """The source domains are numbered from 0, in order."""
        domain, match = _numbers(records.domain, sources), _numbers(records.match, ())
        return TrainingSet(records.x, records.y, domain, match)

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Array) -> "TrainingSet":
        return TrainingSet(**{name: column[rows] for name, column in self.columns().items()})

    def __add__(self, other: "TrainingSet") -> "TrainingSet":
        if not (len(self) and len(other)):
            return self if len(self) else other
        theirs = other.columns()
        return TrainingSet(**{n: np.concatenate([c, theirs[n]]) for n, c in self.columns().items()})

    def columns(self) -> dict[str, Array]:
        return {name: column for name, column in vars(self).items() if column is not None}


def _numbers(column: Array | None, known: Sequence[str]) -> Array | None:
    if column is None:
        return None
    numbers = {name: number for number, name in enumerate(known)}
    for name in set(column).difference(known):
        digest = hashlib.sha256(name.encode(errors="surrogatepass")).digest()
        numbers[name] = len(known) + int.from_bytes(digest[:7])
    return np.fromiter(map(numbers.__getitem__, column), np.int64, len(column))
