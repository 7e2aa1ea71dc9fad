"""Label and data drift: which series a stream has, and what is said when they move."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from ...attacks.spending import alpha_spent
from ...streams.batch import Array
from ...streams.texts import hashed
from ..packing import pack, unpack
from .clocks import Clocks
from .distances import EVENTS, DecileMeasure, Distances, DriftMeasure, MixMeasure, RankMeasure
from .embedding import embed
from .episode import BLOCK, Episode
from .settings import DriftSettings
from .tracker import Tracker

_BUCKETS = 2039
"""A column's categories are hashed into this many, a prime. Bucket 0 is for missing values."""

_TEXT_WIDTH = 64

_Test = tuple[dict[str, float], dict[str, str]]
"""The gauges, and a message for each series whose change is news."""


class Shift(ABC):
    """Gathers rows into blocks, each of which is one test."""

    measures: ClassVar[tuple[DriftMeasure, ...]]

    def __init__(self, settings: DriftSettings, state: dict[str, Any] | None) -> None:
        state = state or {}
        self._alpha = settings.alpha
        self.episode = Episode(state.get("episode"))
        self._blocks: int = state.get("blocks", 0)
        self._pending = unpack(state["pending"]) if state.get("pending") else None
        stored = dict(enumerate(state.get("trackers", ())))
        self._trackers = [Tracker(m, settings, stored.get(n)) for n, m in enumerate(self.measures)]

    def state(self) -> dict[str, Any]:
        return {
            "episode": self.episode.state(),
            "blocks": self._blocks,
            "pending": pack(self._pending),
            "trackers": [tracker.state() for tracker in self._trackers],
        }

    def observe(self, rows: Array) -> None:
        block = rows if self._pending is None else np.concatenate([self._pending, rows])
        self._pending = block.copy() if len(block) < BLOCK else None
        if self._pending is None:
            # The first block is only a reference.
            level = alpha_spent(self._alpha, max(self._blocks, 1))
            self._blocks += 1
            self.episode.update(len(block), *self._test(block, level))

    @abstractmethod
    def _test(self, block: Array, level: float) -> _Test: ...


class LabelShift(Shift):
    """Its rows are the records' strata."""

    measures = (MixMeasure(),)
    names: Sequence[str] = ()
    """Of the strata, if they are no classes."""

    def _test(self, block: Array, level: float) -> _Test:
        if not (tested := self._trackers[0].observe(block[:, None], level)):
            return {}, {}
        found, news = tested
        what, most = "classes", f"Class number {found.where[0]}"
        if self.names:
            what, most = "targets", f"The slice {self.names[found.where[0]]!r}"
        message = (
            f"The mix of {what} changed by {found.distance[0]:.0%} of the records. {most} "
            f"moved most, from {found.before[0]:.0%} to {found.after[0]:.0%}."
        )
        # With about as many classes as records, the distance is near 1 whatever happens.
        if not news[0] and len(np.unique(block)) > 0.9 * len(block):
            return self.episode.values, {}
        return {"": float(found.distance[0])}, {"": message} if news[0] else {}


class ImageShift(Shift):
    measures = (RankMeasure(),)
    change = "The images changed in colour or texture"

    def observe(self, rows: Array) -> None:
        super().observe(self._embedded(rows))

    def _embedded(self, rows: Array) -> Array:
        return embed(rows)

    def _test(self, block: Array, level: float) -> _Test:
        if not (tested := self._trackers[0].observe(block[:, None], level)):
            return {}, {}
        effect, news = float(tested[0].effect[0]), tested[1][0]
        message = f"{self.change}, by as much as if {effect:.0%} of them were of a new kind."
        return {"embedding": effect}, {"embedding": message} if news else {}


class TextShift(ImageShift):
    change = "The texts changed in their words"

    def _embedded(self, rows: Array) -> Array:
        return hashed(rows, _TEXT_WIDTH)


class TableShift(Shift):
    measures = DecileMeasure(), MixMeasure(), MixMeasure()
    """For amounts, for categories, and for missing values, the only ones to count in a clock."""
    names: Sequence[str] = ()
    """The columns' names. Without them, columns go by number."""
    categorical: Sequence[int] = ()

    def __init__(self, settings: DriftSettings, state: dict[str, Any] | None) -> None:
        super().__init__(settings, state)
        self._clocks = Clocks((state or {}).get("clocks"))

    def state(self) -> dict[str, Any]:
        return super().state() | {"clocks": self._clocks.state()}

    def _test(self, block: Array, level: float) -> _Test:
        coded = np.isin(np.arange(block.shape[1]), self.categorical)
        columns = np.flatnonzero(~coded), np.flatnonzero(coded)
        amounts, codes = (block.take(chosen, axis=1) for chosen in columns)
        ticks = np.empty(len(coded))
        ticks[np.concatenate(columns)] = self._clocks.observe(amounts, codes)
        buckets = np.where(np.isfinite(codes), np.nan_to_num(codes) % _BUCKETS + 1, 0).astype(int)
        self._trackers[0].narrow(columns[0])
        gauges, changes, self.episode.clocks = {}, {}, []
        names = self.names or [*map(str, range(len(coded)))]
        *by_kind, presence = self._trackers
        for tracker, rows, chosen in zip(by_kind, (amounts, buckets), columns, strict=True):
            moving = ticks[chosen]
            if not len(chosen) or not (tested := tracker.observe(rows, level / len(coded), moving)):
                continue
            found, news = tested
            for series, column in enumerate(chosen.tolist()):
                name = names[column]
                if moving[series] > 1:
                    self.episode.clocks.append(name)
                elif not moving[series]:
                    gauges[name] = min(max(float(found.effect[series]), 0.0), 1.0)
                if news[series]:
                    changes[name] = _change(found, series, coded=coded[column])
        missing = np.isnan(block)
        if tested := presence.observe(missing.view(np.uint8), level / len(coded)):
            for column in np.flatnonzero(tested[1] & (ticks > 0)).tolist():
                gauges[names[column]] = float(tested[0].effect[column])
                share = missing[:, column].mean()
                changes[names[column]] = f"its share of missing values went to {share:.0%}"
        return gauges, {n: f"The features changed, {n!r} most: {c}." for n, c in changes.items()}


def _change(found: Distances, series: int, *, coded: bool) -> str:
    # A cut or a category is some record's value, so it stays out of a message that travels.
    where, before, after = found.where[series], found.before[series], found.after[series]
    if coded and (where or abs(after - before) < found.effect[series] / 2):
        return f"its mix of categories moved by at least {found.effect[series]:.0%} of the records"
    event = "missing" if coded else EVENTS[where]
    return f"its share of {event} values went from {before:.0%} to {after:.0%}"
