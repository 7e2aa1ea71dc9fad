"""Numbers that a spreadsheet has saved with their currency, per cent sign or unit."""

from collections import Counter

import numpy as np
import pyarrow as pa

from ..batch import Array
from ..tables.kernels import pc
from ..tables.notation import read_numbers
from ..tables.source import Source

_SIGN = r"(?:[A-Z]{0,3}\p{Sc}|USD|EUR|GBP|CHF|%)"
_GAP = r"[\s\x{a0}\x{202f}]*"
_DIGITS = r"\d(?:[\d.,'’ \x{a0}\x{202f}]*\d)?|[.,]\d+"
_AMOUNT = (
    rf"^(?P<open>\(?)(?P<early>[-+−]?)(?P<before>{_SIGN}?){_GAP}(?P<late>[-+−(]?)"
    rf"(?P<digits>{_DIGITS}|-){_GAP}"
    rf"(?P<after>(?:{_SIGN}|°?\pL{{1,3}})?)(?P<close>\)?)$"
)
_MAY_BE_ONE = r"^[^A-Za-z]*[A-Z]{0,3}[^A-Za-z]*[\d-]"
"""Spares a column of words the milliseconds that `_AMOUNT` takes to compile."""
_MOST_UNITS = 100


def read_amounts(cells: pa.Array, unit: str, mark: str) -> Array:
    """Each cell's value, or NaN if it has another unit or is no number with this decimal mark.

    >>> read_amounts(pa.array(["$1,200.50", "($3)", "$ -", "7", "€7"]), "$", ".").tolist()
    [1200.5, -3.0, 0.0, 7.0, nan]
    >>> read_amounts(pa.array(["12,5 %", "0", "12"]), "%", ",").tolist()
    [0.125, 0.0, nan]
    """
    units, digits = _split(cells)
    values = read_numbers(digits, mark)
    own = pc.equal(units, unit).fill_null(False).to_numpy(zero_copy_only=False)
    bare = read_numbers(with_minus_first(cells), mark)
    if unit == "%":  # a bare 12 may be 12% or 1,200%
        return np.where(own, values / 100, np.where(bare == 0, 0.0, np.nan))
    return np.where(own, values, bare)


def with_minus_first(cells: pa.Array) -> pa.Array:
    """
    >>> with_minus_first(pa.array(["(1,200.50)", "7.25-", "1-2", "(a)"])).to_pylist()
    ['-1,200.50', '-7.25', '1-2', '(a)']
    """
    return pc.replace_substring_regex(cells, rf"^(?:\(({_DIGITS})\)|({_DIGITS})-)$", r"-\1\2")


class Amounts:
    """How the amounts among a column's cells are written."""

    def __init__(self) -> None:
        self.units: Counter[str] = Counter()
        self._read = {".": 0, ",": 0}
        self._mark_matters = False

    def add(self, cells: pa.Array) -> None:
        if not pc.any(pc.match_substring_regex(cells, _MAY_BE_ONE)).as_py():
            return
        units, digits = _split(cells)
        digits = pc.if_else(pc.not_equal(units, ""), digits, None)
        point, comma = (read_numbers(digits, mark) for mark in ".,")
        self._read["."] += int(np.isfinite(point).sum())
        self._read[","] += int(np.isfinite(comma).sum())
        self._mark_matters |= bool((np.abs(point - comma) > 0).any())
        for entry in units.filter(np.isfinite(point) | np.isfinite(comma)).value_counts():
            unit, count = entry["values"].as_py(), entry["counts"].as_py()
            self.units[unit if unit in self.units or len(self.units) < _MOST_UNITS else ""] += count

    def unit(self) -> str | None:
        """The one that all have, but for the odd typing error."""
        for unit, count in self.units.most_common(1):
            if count >= 0.99 * self.units.total():
                return unit
        return None

    def mark(self, source: Source) -> str | None:
        """The decimal mark that the cells show; or else the caller, or the other columns."""
        if self._read["."] != self._read[","] or not self._mark_matters:
            return max(self._read, key=self._read.__getitem__)
        others = set(source.marks.values())
        return source.decimal or (others.pop() if len(others) == 1 else None)


def _split(cells: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Each cell's unit, and its number as text. Accountants write (5) for -5 and a dash for 0."""
    found = pc.extract_regex(cells, _AMOUNT)
    part = dict(zip((field.name for field in found.type), found.flatten(), strict=True))
    signs = pc.binary_join_element_wise(*(part[n] for n in ("open", "early", "late", "close")), "")
    # Two signs, or half a pair of brackets, stay in the text and make it no number.
    signs = pc.replace_substring(signs, "()", "-")
    digits = pc.if_else(pc.equal(part["digits"], "-"), "0", part["digits"])
    return (
        pc.binary_join_element_wise(part["before"], part["after"], ""),
        pc.binary_join_element_wise(signs, digits, ""),
    )
