"""Numbers as text, with a decimal point or a decimal comma."""

import numpy as np
import pyarrow as pa

from ..batch import Array
from .kernels import pc

_GROUPERS = {".": ", '’\u00a0\u202f", ",": ". '’\u00a0\u202f"}
_LOOKALIKES = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    {"\u2212": "-", "∞": "inf"}
)


def read_numbers(cells: pa.Array, mark: str) -> Array:
    """Each cell's value with this decimal mark, or NaN.

    >>> cells = pa.array(["1.234,5", "0,5", "0.5", "1.234", "−∞"])
    >>> read_numbers(cells, ",").tolist()
    [1234.5, 0.5, nan, 1234.0, -inf]
    >>> read_numbers(cells, ".").tolist()
    [nan, nan, 0.5, 1.234, -inf]
    """
    if mark == "." and (values := read_plain(cells)) is not None:
        return values
    if not pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        cells = pa.array([c and c.translate(_LOOKALIKES) for c in cells.to_pylist()], pa.string())
    grouper = f"[{_GROUPERS[mark]}]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({grouper}\d{{3}})+)"
    number = rf"(?i)^[-+]?(({whole}([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?|inf(inity)?)$"
    if not (fitting := pc.match_substring_regex(cells, number)).true_count:
        return np.full(len(cells), np.nan)
    cells = pc.if_else(fitting, cells, None)
    cells = pc.replace_substring(pc.replace_substring_regex(cells, grouper, ""), mark, ".")
    return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)


def read_plain(cells: pa.Array) -> Array | None:
    """The values, if every cell is a number as a program writes it."""
    try:
        cells[:8].cast(pa.float64())  # Arrow words an error for every cell before it raises one
        return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def marks_shown(cells: pa.Array) -> dict[str, int]:
    """For each decimal mark, the first cell that is a number with that mark only."""
    unread = {mark: np.isnan(read_numbers(cells, mark)) for mark in ".,"}
    only = {".": unread[","] & ~unread["."], ",": unread["."] & ~unread[","]}
    return {mark: int(rows.argmax()) for mark, rows in only.items() if rows.any()}


def first_ambiguous(cells: pa.Array) -> int | None:
    """The first cell, such as 1,234, that is a different number with each mark."""
    point, comma = read_numbers(cells, "."), read_numbers(cells, ",")
    differs = (point != comma) & ~np.isnan(point) & ~np.isnan(comma)
    return int(differs.argmax()) if differs.any() else None
