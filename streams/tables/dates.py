"""Dates and times as people and programs write them. One without a zone counts as UTC."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

ISO, COMPACT = "iso", "compact"
"""The first also takes Unix times, in seconds or finer. The second is as in 20250131093000."""
_YEAR_FIRST = ("%y/%m/%d", "%y-%m-%d", "%y.%m.%d")
DATE_FORMATS = (
    *("%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d", "%Y-%m", "%Y/%m", "%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y"),
    *("%m/%d/%y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%Y", "%d.%m.%y", "%d %b %Y", "%d %B %Y"),
    *("%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y", "%b %Y", "%B %Y", "%b %d %Y"),
    *("%d-%m-%y", "%m-%d-%y", "%d %b %y", *_YEAR_FIRST),
)
"""Of a day or a month, for `strptime`. Stored layouts name these strings."""

_WRITTEN = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?(?P<day>.+?)"
    r"(?:,?[ T_]+(?P<h>\d\d?):(?P<m>\d\d)(?::(?P<s>\d\d(?:[.,]\d+)?))?"
    r" *(?:(?P<half>[ap])\.?m\b\.?)? *(?P<zone>.*?)(?P<year> \d{4})?)?",
    re.IGNORECASE,
)
_COMPACT = re.compile(
    r"((?:19|20)\d\d)(\d\d)(?:(\d\d)(?:[-_T]?(\d\d)(?:(\d\d)(?:(\d\d)(\d{3}|\d{6})?)?)?)?)?Z?"
)
_OFFSET = re.compile(r"(?:UTC|GMT)? *([-+−])(\d\d?)(?::?(\d\d))?(?![\d:])")
_HOURS = {"": 0, "Z": 0, "UT": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2}
_HOURS |= {"MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3, "MSK": 3, "SGT": 8, "HKT": 8, "JST": 9}
_HOURS |= {"KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "EDT": -4, "EST": -5}
_HOURS |= {"CDT": -5, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8}
"""CST, IST and BST each stand for several zones."""
_LONGEST = 200
_DAYS_AS_YEARS = timedelta(days=26 * 365)


def read_time(text: str, time_format: str) -> datetime | None:
    """In UTC. None if it has no time in this format. An `unknown_zone` is passed over.

    >>> str(read_time("Fri, 31 Jan 2025 11:30 PM EST", "%d %b %Y"))
    '2025-02-01 04:30:00+00:00'
    """
    try:
        moment = _read(text, time_format) if len(text) <= _LONGEST else None
        return moment and moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        return None


def is_date(text: str) -> bool:
    """Whether it names a day, and not as a bare number. A year of four digits settles that, even
    in a placeholder.

    >>> [is_date(text) for text in ("3 Feb 25", "0000-00-00", "20-41-55", "1.4.2", "20250131")]
    [True, True, False, False, False]
    """
    if re.match(r"(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})($|[ T]\d)", text):
        return True
    days = (each for each in DATE_FORMATS if "%d" in each)
    in_three_parts = re.search(r"\w\W+\w+\W+\d\d", text[:_LONGEST])  # which spares most parsing
    return bool(in_three_parts) and any(read_time(text, each) for each in days)


def unknown_zone(text: str) -> str:
    """What follows the time of day, if that is not one zone."""
    found = _WRITTEN.fullmatch(text[:_LONGEST])
    return found["zone"] if found and found["zone"] and _zone(found["zone"]) is None else ""


def plausible(spans: Mapping[str, timedelta]) -> list[str]:
    """Of the formats that read some dates alike well, given how far apart each puts those.

    31/01/25 could begin with its year. That is rare, and is considered only if it brings the dates
    far closer together, or any closer if the days of a month, taken for years, would explain them.
    """
    usual = min((span for name, span in spans.items() if name not in _YEAR_FIRST), default=None)
    if usual is None:
        return list(spans)
    most = usual if usual > _DAYS_AS_YEARS else usual / 8
    return [name for name, span in spans.items() if name not in _YEAR_FIRST or span < most]


def _read(text: str, time_format: str) -> datetime | None:
    if time_format == COMPACT:
        if not (found := _COMPACT.fullmatch(text)):
            return None
        year, month, day, *clock, fraction = found.groups()
        hour, minute, second = (int(each or 0) for each in clock)
        start = datetime(int(year), int(month), int(day or 1), hour, minute, second)
        return start + timedelta(seconds=float(f"0.{fraction or 0}"))
    if time_format == ISO and re.fullmatch(r"\d{9,19}(\.\d+)?|\d\.\d+e\+(09?|9|1\d)", text):
        seconds = float(text)
        while seconds >= 1e11:
            seconds /= 1000
        return datetime.fromtimestamp(seconds, UTC)
    if not (found := _WRITTEN.fullmatch(text)):
        return None
    day = found["day"] + (found["year"] or "")
    start = (
        datetime.fromisoformat(day) if time_format == ISO else datetime.strptime(day, time_format)
    )
    if found["h"] is None:
        return start
    hours, seconds = int(found["h"]), float((found["s"] or "0").replace(",", "."))
    if found["half"]:
        hours = hours % 12 + 12 * (found["half"] in "pP")
    moment = start + timedelta(hours=hours, minutes=int(found["m"]), seconds=seconds)
    return moment.replace(tzinfo=_zone(found["zone"]))


def _zone(text: str) -> tzinfo | None:
    """An offset decides, whatever name follows it."""
    name = text.strip("[]() ")
    try:
        if offset := _OFFSET.match(name.upper()):
            shift = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
            return timezone(shift if offset[1] == "+" else -shift)
        if name.upper() in _HOURS:
            return timezone(timedelta(hours=_HOURS[name.upper()]))
        return ZoneInfo(name) if re.fullmatch(r"\w+(/[\w+-]+)+", name) else None
    except (KeyError, ValueError, OSError):
        return None
