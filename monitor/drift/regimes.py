"""The earlier states of each series, such as weekends, to which it may return without an alert."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...streams.batch import Array
from ..packing import pack, unpack
from .tally import Tally

MOST_REGIMES = 8
_MEMORY = 40
"""A regime is remembered for this many times as long as it lasted, which covers a month's end."""


@dataclass
class _Slot:
    cuts: Array
    tally: Tally
    life: Array
    """For each series, the records that may pass before this is forgotten. At 0 it is free."""


class Regimes:
    def __init__(self, state: list[Any] | None = None) -> None:
        self._slots = [
            _Slot(unpack(cuts).copy(), Tally.read(tally), unpack(life).copy())
            for cuts, tally, life in state or ()
        ]

    def state(self) -> list[Any]:
        return [[pack(slot.cuts), slot.tally.state(), pack(slot.life)] for slot in self._slots]

    def age(self, records: int) -> None:
        for slot in self._slots:
            slot.life = np.maximum(slot.life - records, 0)
        self._slots = [slot for slot in self._slots if slot.life.any()]

    def known(self, chosen: Array) -> Iterator[tuple[int, Array, Array, Tally]]:
        """Each slot's number, the `chosen` series with a regime in it, and their cuts and sums."""
        for number, slot in enumerate(self._slots):
            if len(series := np.flatnonzero(chosen & (slot.life > 0))):
                yield number, series, slot.cuts[series], slot.tally[series]

    def take(self, number: int, series: Array) -> tuple[Array, Tally]:
        """The cuts and sums of these series' regimes in a slot, which is then free for them."""
        slot = self._slots[number]
        slot.life[series] = 0
        return slot.cuts[series], slot.tally[series]

    def remember(self, chosen: Array, cuts: Array, tally: Tally, lasted: Array) -> None:
        """Each `chosen` series takes a free slot, or else the one that is nearest to its end."""
        if not chosen.any():
            return
        full = np.all([chosen, *(slot.life > 0 for slot in self._slots)], axis=0)
        if full.any() and len(self._slots) < MOST_REGIMES:
            empty = tally.only(np.zeros_like(chosen))
            self._slots.append(_Slot(np.zeros_like(cuts), empty, np.zeros_like(lasted)))
        places = np.argmin([slot.life for slot in self._slots], axis=0)
        for number, slot in enumerate(self._slots):
            series = np.flatnonzero(chosen & (places == number))
            slot.cuts[series], slot.life[series] = cuts[series], _MEMORY * lasted[series]
            slot.tally = slot.tally.replaced(series, tally[series])
