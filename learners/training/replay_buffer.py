"""An even sample of all windows so far, to be trained on again."""

from dataclasses import dataclass

import numpy as np
import safetensors.numpy

from ...streams.batch import Array
from .training_set import TrainingSet

BUFFER = "buffer.safetensors"


@dataclass(frozen=True)
class ReplayBuffer:
    """Each record draws a lot, and the lowest lots stay, so every record has the same chance."""

    records: TrainingSet
    lots: Array
    owners: Array
    """Each record's `owner_keys`, by which it can be erased."""

    def __getitem__(self, rows: Array) -> "ReplayBuffer":
        return ReplayBuffer(self.records[rows], self.lots[rows], self.owners[rows])

    def stored(self) -> bytes:
        own = {"lots": self.lots, "owners": self.owners}
        return safetensors.numpy.save(self.records.columns() | own)

    @staticmethod
    def load(stored: bytes) -> "ReplayBuffer":
        columns = safetensors.numpy.load(stored)
        lots, owners = columns.pop("lots"), columns.pop("owners")
        return ReplayBuffer(TrainingSet(**columns), lots, owners)


def refill(
    buffer: ReplayBuffer | None, records: TrainingSet, owners: Array, size: int, seed: int
) -> ReplayBuffer:
    lots = np.random.default_rng(seed).random(len(records))
    if buffer is not None:
        records, lots = buffer.records + records, np.concatenate([buffer.lots, lots])
        owners = np.concatenate([buffer.owners, owners])
    return ReplayBuffer(records, lots, owners)[np.argsort(lots)[:size]]
