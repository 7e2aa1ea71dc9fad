"""Times as the day, week or month that they fall in. A time with a zone counts in UTC."""

import re
from datetime import UTC, date, datetime

import pyarrow as pa

from ..tables.dates import DATE_FORMATS
from ..tables.kernels import pc
from .cells import canonical, distinct

FORMATS = ("iso", *DATE_FORMATS)
"""`iso` also takes Unix times, in seconds or finer."""
LOOKS_LIKE_A_DATE = r"^(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})($|[ T]\d)"


def days(column: pa.Array, time_format: str) -> list[date | None]:
    """Each row's day, or None if it has no time in this format."""
    texts, places = distinct(_shortened(column, time_format))
    known = [None if text is None else _day(text, time_format) for text in texts]
    return [known[at] for at in places.tolist()]


def period_of(day: date, period: str) -> str:
    """A name that sorts in the order of time. Weeks are ISO 8601's, from Monday.

    >>> [period_of(date(2024, 12, 30), period) for period in ("day", "week", "month")]
    ['2024-12-30', '2025-W01', '2024-12']
    """
    if period == "week":
        return "{:04}-W{:02}".format(*day.isocalendar())
    return day.isoformat()[: 7 if period == "month" else 10]


def _shortened(column: pa.Array, time_format: str) -> pa.Array:
    """Without the time of day where that cannot matter, which leaves few values to parse."""
    if pa.types.is_timestamp(column.type):
        column = column.cast(pa.timestamp(column.type.unit)).cast(pa.date32(), safe=False)
    clock = r"[ T]\d\d:[\d:.]+Z?$" if time_format == "iso" else r",?[ T]+\d\d?:\d\d.*$"
    return pc.replace_substring_regex(canonical(column), clock, "")


def _day(text: str, time_format: str) -> date | None:
    try:
        if time_format != "iso":
            return datetime.strptime(text, time_format).date()
        if re.fullmatch(r"\d{9,19}(\.\d+)?|\d\.\d+e\+(09?|9|1\d)", text):
            seconds = float(text)
            while seconds >= 1e11:
                seconds /= 1000
            return datetime.fromtimestamp(seconds, UTC).date()
        moment = datetime.fromisoformat(text)
        return (moment.astimezone(UTC) if moment.tzinfo else moment).date()
    except (ValueError, OverflowError):
        return None
