"""Follows several series through a stream, each against a reference of its own."""

from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from operator import add
from typing import Any

import numpy as np

from ...streams.batch import Array
from ..packing import pack, unpack
from .distances import Distances, DriftMeasure
from .episode import SETTLE
from .regimes import Regimes
from .settings import DriftSettings
from .tally import Tally
from .variation import PIECES, Variation

_STRETCH = 2000
"""Records that a reference grows to, and that are pooled against it."""


@dataclass
class _References:
    """Each field has a row for each series."""

    cuts: Array
    settling: Array
    """The reference is the block that showed a change, and may hold records from before it."""
    announced: Array
    """An alert has told of this regime, so a return to it will not be news."""
    lasted: Array
    """Records since the regime began."""


class Tracker:
    """Tests each block alone, and pooled with those before it.

    A reference is pinned, so that slow creep adds up. A change moves it, for that series alone, so
    that one shift is one alert.
    """

    def __init__(
        self, measure: DriftMeasure, settings: DriftSettings, state: dict[str, Any] | None
    ) -> None:
        state = state or {}
        self._measure, self._least = measure, settings.least_shift
        self._full = max(_STRETCH, settings.sample)
        self._tallies = [Tally.read(tally) for tally in state.get("tallies", ())]
        """The reference, then the latest blocks. A series has 0 in those that it does not need."""
        self._last = Tally.read(state["last"]) if state.get("last") else None
        arrays = [unpack(array).copy() for array in state.get("references", ())]
        self._now = _References(*(arrays or np.empty((4, 0))))
        self._variation = Variation(state.get("variation"))
        self._regimes = Regimes(state.get("regimes"))

    def state(self) -> dict[str, Any]:
        return {
            "tallies": [tally.state() for tally in self._tallies],
            "last": self._last and self._last.state(),
            "references": [pack(array) for array in vars(self._now).values()],
            "variation": self._variation.state(),
            "regimes": self._regimes.state(),
        }

    def narrow(self, series: Array) -> None:
        """Keep only these series, if there are more. Format 1 tallied categories as amounts."""
        if len(self._now.cuts) > len(series):
            self._tallies = [tally[series] for tally in self._tallies]
            self._now = _References(*(array[series] for array in vars(self._now).values()))

    def observe(
        self, block: Array, level: float, ticks: Array | None = None
    ) -> tuple[Distances, Array] | None:
        """The block's distances and which of them are news, unless it is the first.

        `level` is for each series. `ticks` is 1 for a series that may be a clock, whose block is
        passed over, and 2 for one that is, whose reference follows it.
        """
        series = block.shape[1]
        if not self._tallies:
            settling, announced = np.zeros((2, series), bool)
            cuts, lasted = self._measure.cuts(block).copy(), np.full(series, len(block), np.int64)
            self._now = _References(cuts, settling, announced, lasted)
            self._tallies = [self._count(block)[0]]
            return None
        ticks = np.zeros(series) if ticks is None else ticks
        latest, factor = self._count(block)
        self._tallies.append(latest)
        reference, *recent = self._tallies
        level /= min(len(recent), 2)
        found = self._measure.compare(reference, reduce(add, recent), level, factor)
        if len(recent) > 1:
            alone = self._measure.compare(reference, latest, level, factor)
            found = found.or_else(alone, self._least)
        moved = found.exceeds(self._least) & (ticks == 0)
        self._regimes.age(len(block))
        slots = self._recognise(block, moved, level, factor)
        self._tallies[1:] = [tally.only(~moved & (ticks == 0)) for tally in recent]
        self._move(block, moved, slots, ticks > 1)
        self._advance()
        return found, moved & (slots < 0)

    def _count(self, block: Array) -> tuple[Tally, Array]:
        """A block's tally, and the design effects that go with it."""
        count, scatter = self._measure.count, self._measure.scatter
        pieces = [count(piece, self._now.cuts) for piece in np.array_split(block, PIECES)]
        tally = reduce(add, pieces)
        inside = np.array([scatter(*pair) for pair in pairwise(pieces)])
        step, self._last = scatter(self._last, tally) if self._last else None, tally
        return tally, self._variation.observe(inside, step)

    def _recognise(self, block: Array, moved: Array, level: float, factor: Array) -> Array:
        """For each series that moved, the slot of the regime that it went back to, or else -1.

        A change may fall within a block, so its end is tried too. If that misleads, the next block
        differs from the regime, and is news.
        """
        slots = np.full(len(moved), -1)

        def compare(rows: Array, series: Array, cuts: Array, tally: Tally) -> Distances:
            counted = self._measure.count(rows[:, series], cuts)
            return self._measure.compare(tally, counted, level, factor[series])

        for rows in (block, block[-len(block) // PIECES :]):
            if not (known := list(self._regimes.known(moved & (slots < 0)))):
                break
            series, nearest = np.flatnonzero(moved), np.zeros(len(moved))
            left = compare(rows, series, self._now.cuts[series], self._tallies[0][series])
            nearest[series] = np.where(left.exceeds(0) | (rows is block), left.effect, -np.inf)
            for number, series, cuts, tally in known:
                found = compare(rows, series, cuts, tally)
                fits = ~found.exceeds(self._least) & (found.effect < nearest[series])
                slots[series[fits]], nearest[series[fits]] = number, found.effect[fits]
        return slots

    def _move(self, block: Array, moved: Array, slots: Array, clocks: Array) -> None:
        """Give each series that moved its earlier regime as its reference, or else this block."""
        now, measure = self._now, self._measure
        if len(series := np.flatnonzero(moved | clocks)):
            old = now.cuts.copy(), self._tallies[0], now.lasted
            now.cuts[series] = measure.cuts(block[:, series])
            reference = self._tallies[0]
            for number in np.unique(slots[slots >= 0]):
                back = np.flatnonzero(slots == number)
                now.cuts[back], tally = self._regimes.take(number, back)
                reference = reference.replaced(back, tally)
            self._regimes.remember(moved & now.announced, *old)
            counted, new = measure.count(block[:, series], now.cuts[series]), slots[series] < 0
            self._tallies[0] = reference.replaced(series[new], counted[new])
            self._last = self._last and self._last.replaced(series, counted)
            now.settling[series], now.announced[series], now.lasted[series] = new, moved[series], 0
        now.lasted += len(block)

    def _advance(self) -> None:
        """Grow young references from the oldest blocks, and forget blocks that are not needed."""
        (reference, *recent), settling = self._tallies, self._now.settling
        waiting = np.sum([tally.sizes for tally in recent], axis=0)
        settled, kept = settling & (waiting >= SETTLE), []
        reference = reference.only(~settled)
        for tally in recent:
            young = ~settling & (reference.sizes < np.minimum(self._full, waiting))
            gone = settled | young | (~settling & (waiting >= self._full))
            reference += tally.only(settled | young)
            waiting = waiting - tally.sizes * gone
            kept.append(tally.only(~gone))
        self._now.settling = settling & ~settled
        self._tallies = [reference, *(tally for tally in kept if tally.sizes.any())]
