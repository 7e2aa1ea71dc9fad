"""Finds copies of audited records among the last records of every role."""

from dataclasses import dataclass, field

import numpy as np

from ...streams.batch import Array

REMEMBERED = 250_000
"""Records, rounded up to whole windows, among which a copy is noticed. Each takes 16 bytes."""


@dataclass(frozen=True, eq=False)
class Fingerprints:
    windows: dict[int, Array] = field(default_factory=dict)
    """For each window, a row a record: a hash of its content and a hash of its unit."""

    def with_window(self, window: int, content: Array, priority: Array) -> "Fingerprints":
        kept, total = {window: _pairs(content, priority)}, 0
        for number in sorted(self.windows, reverse=True):
            if total >= REMEMBERED:
                break
            kept[number] = self.windows[number]
            total += len(kept[number])
        return Fingerprints(kept)

    def copied(self, content: Array, priority: Array) -> Array:
        """Which of these records share their content with another unit's, here or among them."""
        asked = _pairs(content, priority)
        known = np.concatenate([asked, *self.windows.values()])
        known = known[np.isin(known[:, 0], asked[:, 0])]
        digests, owners = known[np.argsort(known[:, 0])].T
        shared = digests[1:][(digests[1:] == digests[:-1]) & (owners[1:] != owners[:-1])]
        return np.isin(asked[:, 0], shared)


def _pairs(content: Array, priority: Array) -> Array:
    digests = np.frombuffer(bytes.fromhex("".join(content)), "<i8")[::2]
    return np.stack([digests, priority], axis=1).astype("<i8")
