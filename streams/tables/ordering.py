"""The order of names that stand for moments: numbers, dates, or anything else."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from itertools import pairwise
from typing import Any

from ..errors import InputError
from .dates import COMPACT, DATE_FORMATS, ISO, plausible, read_time, unknown_zone
from .source import quoted

# Nothing says that a name is a date, and 2.1.10 is as likely to be a version.
_DAYS = [day for day in DATE_FORMATS if day not in ("%d.%m.%y", "%y.%m.%d")]
_PACKED_DAYS = {"%m%d%Y": 8, "%d%m%Y": 8, "%m%d%y": 6, "%d%m%y": 6, "%m%Y": 6}
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d{1,9})?")
_THOUSANDS = re.compile(r"(?<=\d)[.,'’_\s](?=\d{3}(?!\d))")
_ENDS_WITH_A_YEAR = re.compile(r"\D*((\d\d?\D+){1,2}20\d\d|(\d\d\D+){1,2}\d\d)\D*")
_DAY, _MONTH = r"(0[1-9]|[12]\d|3[01])", r"(0[1-9]|1[0-2])"
_DAY_AND_MONTH = re.compile(rf"{_DAY}\.?{_MONTH}|{_MONTH}\.?{_DAY}")


def natural_order(names: Sequence[str]) -> list[str]:
    """Distinct names: sorted if all are numbers or all are dates, and otherwise as given.

    Raises `InputError` if their order depends on how they are read.

    >>> natural_order(["10", "9"]), natural_order(["1/2/2025", "12/31/2024"])
    (['9', '10'], ['12/31/2024', '1/2/2025'])
    >>> natural_order(["warm-up", "final"])
    ['warm-up', 'final']
    """
    return _order({name: name for name in names}) or list(names)


def evident_order(names: Sequence[str]) -> list[str] | None:
    """As `natural_order`, also of the same words around a count or a date, which may start again.

    >>> evident_order(["epoch-10.pt", "epoch-9.pt"]), evident_order(["v1.10", "v1.9"])
    (['epoch-9.pt', 'epoch-10.pt'], None)
    """
    if len(names) < 2:
        return list(names)
    if order := _order({name: name for name in names}):
        return order
    parts = [re.fullmatch(r"(\D*)(\d(?:.*\d)?)(\D*)", name) for name in names]
    if len({part and (part[1], part[3]) for part in parts}) > 1:
        return None
    middles = {part[0]: part[2] for part in parts if part}
    versions = any(re.fullmatch(r"\d+[.,]\d+", middle) for middle in middles.values())
    with suppress(InputError):
        return None if versions else _order(middles)
    return None


def perhaps_newest(names: Sequence[str], *, in_order: bool = True) -> set[str]:
    """The last name under each other reading: as counts, as versions, or as digits of a date.

    Unless the names came `in_order`, any may be the newest where no reading orders them all.

    >>> perhaps_newest(["1.9", "1.10"]) == {"1.9", "1.10"}, perhaps_newest(["9", "10"])
    (True, {'10'})
    >>> sorted(perhaps_newest(["m_12312024", "m_01312025"]))
    ['m_01312025', 'm_12312024']
    """
    order = evident_order(names)
    newest = set(order[-1:] if order else ())
    if order is None or all(map(_NUMBER.fullmatch, names)):
        letters = {name: re.sub(r"[\d\W_]", "", name) for name in names}
        alike = [name for name in names if letters[name] == letters[(order or names)[-1]]]
        if not in_order and order is None and len(alike) < len(names):
            return set(names)
        newest |= _last_by_digits(alike)
    digits = {name: re.findall(r"\d+", name) for name in names}
    if all(len(found) == 1 for found in digits.values()):
        for written, width in _PACKED_DAYS.items():
            days = {name: _packed_day(found[0], written, width) for name, found in digits.items()}
            if all(days.values()):
                newest.add(max(names, key=lambda name: days[name] or datetime.min))
    return newest


def _last_by_digits(names: Sequence[str]) -> set[str]:
    """Of names that differ only in their numbers."""

    def counts(name: str) -> list[Decimal]:
        return [*map(Decimal, re.findall(r"\d+", name))]

    keys = [counts, lambda name: counts(_THOUSANDS.sub("", name))]
    if all(_ENDS_WITH_A_YEAR.fullmatch(name) for name in names):
        keys.append(lambda name: counts(name)[::-1])
    # Days without their year start again, so only their place tells.
    yearless = all(_DAY_AND_MONTH.fullmatch(name) for name in names)
    return {max(reversed(names), key=key) for key in keys} | set(names[-1:] if yearless else ())


def _packed_day(digits: str, written: str, width: int) -> datetime | None:
    """A spreadsheet may have dropped its first zero."""
    with suppress(ValueError):
        day = datetime.strptime(digits.zfill(width), written)
        return day if width - len(digits) in (0, 1) and 2000 <= day.year < 2100 else None
    return None


def _order(texts: Mapping[str, str]) -> list[str] | None:
    """The names, by what the text of each stands for."""
    if not texts or not all(re.search(r"\d", text) for text in texts.values()):
        return None
    if readings := _readings(texts, [COMPACT]):
        return _agreed(readings)
    if all(map(_NUMBER.fullmatch, texts.values())):
        return _agreed([{name: Decimal(text.replace(",", ".")) for name, text in texts.items()}])
    if not (readings := _readings(texts, [ISO]) or _readings(texts, _DAYS)):
        return None
    if len(zones := set(map(unknown_zone, texts.values()))) > 1:
        raise InputError(
            f"the order depends on the zone {quoted(max(zones))}, which is unknown or stands for "
            "several. Write zones as offsets, such as +01:00."
        )
    return _agreed(readings)


def _readings(texts: Mapping[str, str], formats: Sequence[str]) -> list[dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {
        each: {name: read_time(text, each) for name, text in texts.items()}
        for each in formats
        if all(read_time(text, each) for text in texts.values())
    }
    spans = {each: max(read.values()) - min(read.values()) for each, read in found.items()}
    return [found[each] for each in plausible(spans)]


def _agreed(readings: Sequence[Mapping[str, Any]]) -> list[str]:
    orders = sorted({_sorted(keys) for keys in readings})
    if len(orders) > 1:
        one, other = next(pair for pair in zip(*orders[:2], strict=True) if pair[0] != pair[1])
        raise InputError(
            f"{quoted(one)} is before or after {quoted(other)}, depending on whether the year, the "
            "day or the month comes first. Write dates as 2025-01-31."
        )
    return list(orders[0])


def _sorted(keys: Mapping[str, Any]) -> tuple[str, ...]:
    names = sorted(keys, key=lambda name: (keys[name], name))
    for name, later in pairwise(names):
        if keys[name] == keys[later]:
            raise InputError(
                f"{quoted(name)} and {quoted(later)} are the same number or date. Spell it one "
                "way, or give them names that are not numbers."
            )
    return tuple(names)
