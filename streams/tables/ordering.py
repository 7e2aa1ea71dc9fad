"""The order of names that stand for moments: numbers, dates, or anything else."""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from itertools import pairwise
from typing import Any

from ..errors import InputError
from .dates import DATE_FORMATS
from .source import quoted

# Nothing says that a name is a date, and 2.1.10 is as likely to be a version.
_DAYS = [day for day in DATE_FORMATS if day != "%d.%m.%y"]
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")


def natural_order(names: Sequence[str]) -> list[str]:
    """Distinct names: sorted if all are numbers or all are dates, and otherwise as given.

    Raises `InputError` if their order depends on how they are read.

    >>> natural_order(["10", "9"]), natural_order(["1/2/2025", "12/31/2024"])
    (['9', '10'], ['12/31/2024', '1/2/2025'])
    >>> natural_order(["warm-up", "final"])
    ['warm-up', 'final']
    """
    if not all(re.search(r"\d", name) for name in names):
        return list(names)
    for readers in ([_number], [_iso_date], [_date_reader(day) for day in _DAYS]):
        orders = {order for read in readers if (order := _sorted_by(read, names))}
        if len(orders) > 1:
            one, other = next(p for p in zip(*sorted(orders)[:2], strict=True) if p[0] != p[1])
            raise InputError(
                f"{quoted(one)} is before or after {quoted(other)}, depending on whether the day "
                "or the month comes first. Write dates as 2025-01-31."
            )
        if orders:
            return list(orders.pop())
    return list(names)


def _sorted_by(read: Callable[[str], Any], names: Sequence[str]) -> tuple[str, ...] | None:
    try:
        keyed = sorted((read(name), name) for name in names)
    except (ValueError, ArithmeticError):
        return None
    for (key, name), (next_key, next_name) in pairwise(keyed):
        if key == next_key:
            raise InputError(
                f"{quoted(name)} and {quoted(next_name)} are the same number or date. Spell it one "
                "way, or give them names that are not numbers."
            )
    return tuple(name for _, name in keyed)


def _number(name: str) -> Decimal:
    if not re.fullmatch(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?", name):
        raise ValueError(name)
    return Decimal(name.replace(",", "."))


def _iso_date(name: str) -> datetime:
    moment = datetime.fromisoformat(name)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _date_reader(day: str) -> Callable[[str], datetime]:
    def read(name: str) -> datetime:
        for time in _TIMES:
            try:
                return datetime.strptime(name, day + time)
            except ValueError:
                continue
        raise ValueError(name)

    return read
