"""What a column has held so far, in bounded memory."""

import math

import numpy as np
import pyarrow as pa

from ..batch import Array
from ..tables.dates import is_date
from ..tables.kernels import pc
from ..tables.piece import Piece
from .amounts import Amounts
from .cells import MISSING, canonical, column_of, numbers, numerals
from .lists import arrays, is_sparse, usual_shape

FOLLOWED = 1000
_WORDS_ENOUGH = 10_000
_DATES_TRIED = 40


class Profile:
    """Follows the first `most` different values, and counts how often they come again."""

    def __init__(self, name: str, most: int = FOLLOWED, missing: tuple[str, ...] = MISSING) -> None:
        self.name, self._most, self._missing = name, most, missing
        self.sparse = False
        self.filled = self.numbers = self.others = 0
        """Cells with a value; those that are numbers; and those that cannot be read as one."""
        self.amounts = Amounts()
        """Among the others."""
        self.whole = True
        self.low, self.high = math.inf, -math.inf
        self.shape: tuple[int, ...] | None = None
        """Of its cells, if they are arrays."""
        self.values = pa.array([], pa.string())
        self._hits, self._sum = 0, 0.0

    def add(self, piece: Piece) -> None:
        column = column_of(piece, self.name)
        if is_sparse(column.type):
            self.sparse = True
            return
        if not self.filled:
            self.shape = usual_shape(column)
        if self.shape is not None:
            self.filled += len(column) - column.null_count
            self._measure(arrays(column, self.shape)[0])
            return
        if self.numbers or self.others < _WORDS_ENOUGH or self.holds_amounts:
            values, others = numbers(piece, self.name)
            self.numbers += int((~np.isnan(values)).sum())
            self.others += int(others.sum())
            self._measure(values)
            self._sum += float(values[np.isfinite(values)].sum())
            if others.any():
                self.amounts.add(numerals(column.filter(others)))
            if self._holds_measurements and not self.overflowed:
                # Different numbers are different values however they are spelled.
                places = np.unique(values, return_index=True)[1][:-1]  # NaN comes last
                if len(places) > self._most:
                    self.values = column.take(places[: self._most + 1]).cast(pa.string())
        if self.overflowed and self._holds_measurements:
            self.filled = self.numbers + self.others  # no need to follow the values
            return
        text = canonical(column, self._missing).drop_null()
        self.filled += len(text)
        if not self.overflowed:
            self.values = pa.concat_arrays([self.values, text]).unique()
            self.values = self.values.take(np.arange(min(len(self.values), self._most + 1)))
        self._hits += pc.sum(pc.is_in(text, self.values), min_count=0).as_py()

    @property
    def _holds_measurements(self) -> bool:
        return not self.whole and self.numbers > self.others

    @property
    def overflowed(self) -> bool:
        return len(self.values) > self._most

    @property
    def repeats(self) -> float:
        """The mean number of rows that share a value."""
        return self._hits / max(1, len(self.values))

    @property
    def thins_out(self) -> bool:
        """Whether the numbers crowd at the low end of their range, as those of classes do not."""
        return self._sum / max(1, self.numbers) - self.low < (self.high - self.low) / 3

    @property
    def holds_amounts(self) -> bool:
        """Whether enough cells are numbers with a unit for it to be the column's notation."""
        return self.amounts.units.total() > max(0.9 * self.others, self.numbers)

    @property
    def holds_dates(self) -> bool:
        sample = self.values[:: len(self.values) // _DATES_TRIED + 1].to_pylist()
        return sum(map(is_date, sample)) > 0.9 * len(sample)

    def share_matching(self, pattern: str) -> float:
        """Of the different values."""
        return pc.mean(pc.match_substring_regex(self.values, pattern)).as_py() or 0.0

    def _measure(self, values: Array) -> None:
        if values.dtype != np.uint8:
            values = values[np.isfinite(values)]
            self.whole = self.whole and bool((values == np.floor(values)).all())
        if values.size:
            self.low = min(self.low, float(values.min()))
            self.high = max(self.high, float(values.max()))
