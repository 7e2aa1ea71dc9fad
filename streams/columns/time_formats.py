"""Which format a column of times has, judged by samples of it."""

import re
from dataclasses import dataclass, field
from datetime import date

import numpy as np
import pyarrow as pa

from ..errors import InputError
from ..tables.dates import COMPACT, DATE_FORMATS, ISO, plausible, read_time, unknown_zone
from .cells import canonical

_SAMPLE = 200
"""Of each piece."""


@dataclass
class _Reading:
    count: int = 0
    swapped: int = 0
    """Cells that it could read only with day and month swapped."""
    digest: int = 0
    """Equal for formats that have read all alike."""
    ends: list[date] = field(default_factory=list)

    def add(self, read: list[date | None]) -> None:
        known = [day for day in read if day]
        self.count, self.digest = self.count + len(known), hash((self.digest, *read))
        if known := known + self.ends:
            self.ends = [min(known), max(known)]


class TimeFormats:
    def __init__(self) -> None:
        # As a Unix time, a compact one would lie in 1976, or after 2030.
        self._readings = {name: _Reading() for name in (COMPACT, ISO, *DATE_FORMATS)}
        self.unknown_zone = ""

    def add(self, column: pa.Array) -> None:
        # With both ends, for the range that is shown, and in no step that the rows may share.
        rows = np.linspace(0, len(column) - 1, min(len(column), _SAMPLE)).astype(int)
        texts = canonical(column.take(rows)).drop_null().to_pylist()
        self.unknown_zone = max([self.unknown_zone, *map(unknown_zone, texts)])
        for name, reading in self._readings.items():
            moments = [read_time(text, name) for text in texts]
            if swap := _swapped(name):
                unread = (text for text, moment in zip(texts, moments, strict=True) if not moment)
                reading.swapped += sum(bool(read_time(text, swap)) for text in unread)
            reading.add([moment and moment.date() for moment in moments])
        best = max(reading.count for reading in self._readings.values())
        self._readings = {n: each for n, each in self._readings.items() if each.count >= best / 2}

    def chosen(self, *, more_to_come: bool = False) -> str:
        best = max(reading.count for reading in self._readings.values())
        if not best:
            raise InputError("found no time in it. Write dates as 2025-01-31, or as Unix times.")
        tied = {name: each for name, each in self._readings.items() if each.count == best}
        first, *others = plausible({n: each.ends[1] - each.ends[0] for n, each in tied.items()})
        if first == COMPACT and ISO in tied and tied[ISO].digest == tied[first].digest:
            return ISO  # which reads more of what may come later
        different = {tied[name].digest: name for name in (first, *others)}
        if first not in (COMPACT, ISO) and len(different) > 1:
            ways = (
                "from {} to {} as {}".format(*tied[name].ends, _spelled(name))
                for name in different.values()
            )
            raise InputError(
                f"the year, the day or the month may come first: the dates run {', or '.join(ways)}"
                ". Write dates as 2025-01-31."
            )
        swap = _swapped(first)
        if tied[first].swapped > max(1, 0.01 * best):
            raise InputError(
                f"some of its dates are {_spelled(first)} and some {_spelled(swap)}, so the others "
                "read both ways. Write dates as 2025-01-31."
            )
        if more_to_come and swap in tied:
            raise InputError(
                f"its dates so far read alike as {_spelled(first)} and as {_spelled(swap)}, so "
                "later ones could be misread. Write dates as 2025-01-31."
            )
        return first


def _swapped(time_format: str) -> str:
    """Its day and month, or nothing unless it begins with both as numbers."""
    swap = re.sub(r"^(%[dm])(.)(%[dm])", r"\3\2\1", time_format)
    return "" if swap == time_format else swap


def _spelled(time_format: str) -> str:
    return time_format.lower().replace("%y", "year").replace("%m", "month").replace("%d", "day")
