"""A column cut into bins, each of which so many units share that its description names nobody."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ...streams.batch import Array

LEAST_UNITS = 20
"""No value, range or subgroup is described that fewer units share."""
_MOST_CATEGORIES = 200
_LONGEST_VALUE = 60
_RARE = "has a rare value"


@dataclass(frozen=True, eq=False)
class Bins:
    """Ranges come first, in order. The bins after them stand alone: categories, and missing."""

    name: str
    codes: Array
    """Each row's bin, or `len(self)` for a row that is in none."""
    cuts: tuple[str, ...] = ()
    """The highest value of each range but the last."""
    only: tuple[str | None, ...] = ()
    """For each range, its value if it has only one."""
    others: tuple[str, ...] = ()
    """What is said of the column in each bin that stands alone."""

    def __len__(self) -> int:
        return len(self.only) + len(self.others)

    def rows(self, first: int, last: int) -> Array:
        return (self.codes >= first) & (self.codes <= last)

    def rare(self) -> Array:
        """The rows whose category too few units share for it to be named."""
        return self.codes >= len(self) - (self.others[-1:] == (_RARE,))

    def describe(self, first: int, last: int) -> str:
        name, ranges = self.name, len(self.only)
        if first >= ranges:
            return f"{name} {self.others[first - ranges]}"
        if first == last and self.only[first] is not None:
            return f"{name} = {self.only[first]}"
        if last == ranges - 1:
            return f"{name} > {self.cuts[first - 1]}" if first else f"{name} is not missing"
        upper = f"{name} <= {self.cuts[last]}"
        return f"{self.cuts[first - 1]} < {upper}" if first else upper


def bins_of(name: str, column: pa.ChunkedArray, units: Array, ranges: int) -> Bins:
    """Numbers and dates get up to so many `ranges`. `units` numbers each row's unit.

    >>> ages = bins_of("age", pa.chunked_array([np.linspace(18, 83, 90)]), np.arange(90), 2)
    >>> [ages.describe(at, at) for at in range(len(ages))]
    ['age <= 50', 'age > 50']
    """
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if (numbers := numbers_of(column)) is not None:
        return _ranges(name, numbers, units, ranges, _roundest, _number)
    if (seconds := _seconds(column)) is not None:
        return _ranges(name, seconds, units, ranges, _roundest_time, _time)
    try:
        text = column.cast(pa.large_string()).combine_chunks()
    except pa.ArrowException:  # lists, structures and bytes
        return Bins(name, np.zeros(len(units), int))
    return categories(name, text, units)


def numbers_of(column: pa.ChunkedArray) -> Array | None:
    """With NaN for what is missing. None if the column is not of numbers."""
    kinds = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal
    if not any(is_kind(column.type) for is_kind in kinds):
        return None
    return column.cast(pa.float64(), safe=False).to_numpy()


def categories(name: str, text: pa.Array, units: Array) -> Bins:
    """The commonest values first. Those that are too rare to name share a bin."""
    encoded = text.dictionary_encode(null_encoding="encode")
    values = encoded.indices.to_numpy().astype(np.int64)
    sizes = _units_in(values, units)
    named = np.argsort(-sizes, kind="stable")[: min(_MOST_CATEGORIES, (sizes >= LEAST_UNITS).sum())]
    places = np.full(len(sizes), len(named))
    places[named] = np.arange(len(named))
    codes = places[values]
    said = [_category(value) for value in encoded.dictionary.take(named).to_pylist()]
    if said and len(np.unique(units[codes == len(named)])) >= LEAST_UNITS:
        said.append(_RARE)
    return Bins(name, codes, others=tuple(said))


def _category(value: str | None) -> str:
    if value is None or not value.strip():
        return "is missing" if value is None else "is blank"
    return f"= {value[:_LONGEST_VALUE].strip()}{'…' * (len(value) > _LONGEST_VALUE)}"


def _ranges(
    name: str,
    values: Array,
    units: Array,
    most: int,
    roundest: Callable[[float, float], float],
    show: Callable[[float], str],
) -> Bins:
    known, finite = ~np.isnan(values), np.isfinite(values)
    # One value a unit, so that no cut is drawn to the value of someone who has many records.
    sample = np.sort(values[finite][np.unique(units[finite], return_index=True)[1]])
    most, cuts = min(most, len(sample) // LEAST_UNITS), []
    if most > 1:
        places = np.arange(1, most) * len(sample) // most
        reach = max(LEAST_UNITS // 2, len(sample) // max(2 * most, 40))
        near = zip(sample[places - reach].tolist(), sample[places + reach].tolist(), strict=True)
        cuts = sorted({low if low == high else roundest(low, high) for low, high in near})
    # A common value that is the highest would otherwise hide the few below it.
    if cuts and cuts[-1] == sample[-1] > sample[0]:
        cuts = sorted({*cuts, roundest(sample[sample < sample[-1]][-1], sample[-1])})
    cuts = _with_enough_units(cuts, sample)

    count = len(cuts) + 1 if len(sample) >= LEAST_UNITS else 0
    missing = len(np.unique(units[~known])) >= LEAST_UNITS
    codes = np.where(known, np.searchsorted(cuts, values) if count else int(missing), count)
    spans = (values[codes == at] for at in range(count))
    only = tuple(show(span[0]) if span.min() == span.max() else None for span in spans)
    return Bins(name, codes, tuple(map(show, cuts)), only, ("is missing",) * missing)


def _with_enough_units(cuts: list[float], sample: Array) -> list[float]:
    kept, before = [], 0
    for cut, below in zip(cuts, np.searchsorted(sample, cuts, "right").tolist(), strict=True):
        if min(below - before, len(sample) - below) >= LEAST_UNITS:
            kept.append(cut)
            before = below
    return kept


def _units_in(codes: Array, units: Array) -> Array:
    size = int(units.max(initial=0)) + 1
    return np.bincount(np.unique(codes * size + units) // size)


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` up to, but not at, `high`.

    >>> _roundest(1987, 2003), _roundest(0.0561, 0.0574), _roundest(6, 7)
    (2000.0, 0.057, 6.0)
    """
    top = min(math.ceil(math.log10(max(abs(low), abs(high)))), 307)
    for power in range(top + 1, max(top - 17, -300), -1):
        whole = math.floor(low / 10.0**power)
        for digits in (whole, whole + 1):
            if low <= (number := float(f"{digits}e{power}")) < high:
                return number
    return low


def _number(value: float) -> str:
    return f"{value + 0.0:.15g}"


def _seconds(column: pa.ChunkedArray) -> Array | None:
    """Since 1970, for dates and times, and for text that holds them in ISO form."""
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        for zone in (None, "UTC"):
            with suppress(pa.ArrowException):
                column = column.cast(pa.timestamp("us", zone))
                break
    if not (pa.types.is_timestamp(column.type) or pa.types.is_date(column.type)):
        return None
    times = column.to_numpy().astype("datetime64[s]")
    return np.where(np.isnat(times), np.nan, times.astype(np.int64))


def _roundest_time(low: float, high: float) -> float:
    for unit in "YMDhm":
        start = np.datetime64(int(high) - 1, "s").astype(f"datetime64[{unit}]")
        if (seconds := float(start.astype("datetime64[s]").astype(np.int64))) >= low:
            return seconds
    return low


def _time(seconds: float) -> str:
    return str(np.datetime_as_string(np.datetime64(int(seconds), "s"), unit="auto"))
