"""Label and data drift: the latest records against a pinned reference."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from ...attacks.spending import alpha_spent
from ...streams.batch import Array
from ..packing import pack, unpack
from . import distances
from .distances import Distances, Tally
from .embedding import embed
from .episode import BLOCK, SETTLE, Episode
from .settings import DriftSettings

_STRETCH = 2000
"""Records that the reference grows to, and that are pooled against it."""
_SHOWN = 20
"""Most features with a gauge at one audit."""


class Shift(ABC):
    """Gathers rows into blocks, and tests each block alone and pooled with those before it.

    The reference is pinned, so that slow creep adds up. A detection moves it to the latest block,
    so that one shift is one alert.
    """

    def __init__(self, settings: DriftSettings, state: dict[str, Any] | None) -> None:
        state = state or {}
        self._settings = settings
        self.episode = Episode(**state.get("episode", {}))
        self._tests: int = state.get("tests", 0)
        self._settling: bool = state.get("settling", False)
        self._pending = unpack(state["pending"]) if state.get("pending") else None
        self._tallies = [Tally(size, unpack(counts)) for size, counts in state.get("tallies", ())]
        """The reference, then the latest blocks."""

    def state(self) -> dict[str, Any]:
        return {
            "episode": asdict(self.episode),
            "tests": self._tests,
            "settling": self._settling,
            "pending": pack(self._pending),
            "tallies": [[tally.size, pack(tally.counts)] for tally in self._tallies],
        }

    def observe(self, rows: Array) -> None:
        block = np.concatenate([rows] if self._pending is None else [self._pending, rows])
        self._pending = block if len(block) < BLOCK else None
        if self._pending is not None:
            return
        if not self._tallies:
            self._tallies = [self._pin(block)]
            return
        self._tallies.append(self._count(block))
        reference, *recent = self._tallies
        pooled = reduce(add, recent)
        stretches = [pooled, recent[-1]] if len(recent) > 1 else [pooled]
        self._tests += 1
        level = alpha_spent(self._settings.alpha, self._tests) / len(stretches)
        results = [self._compare(reference, stretch, level) for stretch in stretches]
        found = [r for r in results if r.effect > max(r.radius, self._settings.least_shift)]
        if found:
            worst = max(found, key=lambda result: result.effect)
            self.episode.detect(self._gauges(worst), self._message(worst))
            self._tallies, self._settling = [self._pin(block)], True
            return
        if self._settling and pooled.size >= SETTLE:
            # The block that showed the shift may hold records from before it.
            self._tallies, self._settling = [pooled], False
        elif not self._settling:
            self._tallies = self._advance(reference, recent)
        # With about as many classes as records, no shift at all could pass the test.
        bias = results[0].distances.max() - results[0].effect
        if bias + results[0].radius < 1:
            self.episode.rest(self._gauges(results[0]), settled=not self._settling)

    def _advance(self, reference: Tally, recent: list[Tally]) -> list[Tally]:
        """Grow a young reference from the oldest blocks, and forget those that are not needed."""
        full = max(_STRETCH, self._settings.sample)
        while recent and reference.size < min(full, sum(tally.size for tally in recent)):
            reference += recent.pop(0)
        while sum(tally.size for tally in recent) >= full:
            del recent[0]
        return [reference, *recent]

    def _pin(self, block: Array) -> Tally:
        return self._count(block)

    @abstractmethod
    def _count(self, block: Array) -> Tally: ...

    @abstractmethod
    def _compare(self, reference: Tally, recent: Tally, level: float) -> Distances: ...

    @abstractmethod
    def _gauges(self, result: Distances) -> dict[str, float]: ...

    @abstractmethod
    def _message(self, result: Distances) -> str: ...


class LabelShift(Shift):
    def _count(self, block: Array) -> Tally:
        return distances.count_classes(block)

    def _compare(self, reference: Tally, recent: Tally, level: float) -> Distances:
        return distances.compare_classes(reference, recent, level)

    def _gauges(self, result: Distances) -> dict[str, float]:
        return {"": float(result.distances[0])}

    def _message(self, result: Distances) -> str:
        return (
            f"The mix of classes changed by {result.distances[0]:.0%} of the records. Class number "
            f"{result.where[0]} moved most, from {result.before:.0%} to {result.after:.0%}."
        )


class DataShift(Shift):
    def __init__(self, settings: DriftSettings, state: dict[str, Any] | None) -> None:
        super().__init__(settings, state)
        self._cuts = unpack(state["cuts"]) if state else np.empty(0, np.float32)

    def state(self) -> dict[str, Any]:
        return super().state() | {"cuts": pack(self._cuts)}

    def _pin(self, block: Array) -> Tally:
        self._cuts = distances.deciles(block)
        return self._count(block)


class TableShift(DataShift):
    names: Sequence[str] = ()
    """The columns' names. Without them, columns go by number."""
    categorical: Sequence[int] = ()

    def _count(self, block: Array) -> Tally:
        return distances.count_features(block, self._cuts, self.categorical)

    def _compare(self, reference: Tally, recent: Tally, level: float) -> Distances:
        return distances.compare_features(reference, recent, level)

    def _gauges(self, result: Distances) -> dict[str, float]:
        top = np.argsort(-result.distances, kind="stable")[:_SHOWN]
        return {self._name(int(column)): float(result.distances[column]) for column in top}

    def _message(self, result: Distances) -> str:
        # The cut itself is some record's value, so it stays out of a message that travels.
        column, event = result.where
        if column in self.categorical and distances.EVENTS[event] != "missing":
            return (
                f"The features changed, {self._name(column)!r} most: its mix of categories moved "
                f"by at least {abs(result.after - result.before):.0%} of the records."
            )
        return (
            f"The features changed, {self._name(column)!r} most: its share of "
            f"{distances.EVENTS[event]} values went from {result.before:.0%} to {result.after:.0%}."
        )

    def _name(self, column: int) -> str:
        return self.names[column] if self.names else str(column)


class ImageShift(DataShift):
    def observe(self, rows: Array) -> None:
        super().observe(embed(rows))

    def _count(self, block: Array) -> Tally:
        return distances.count_ranks(block, self._cuts)

    def _compare(self, reference: Tally, recent: Tally, level: float) -> Distances:
        return distances.compare_ranks(reference, recent, level)

    def _gauges(self, result: Distances) -> dict[str, float]:
        return {"embedding": result.effect}

    def _message(self, result: Distances) -> str:
        return (
            "The images changed in colour or texture, by as much as if "
            f"{result.effect:.0%} of them were of a new kind."
        )
