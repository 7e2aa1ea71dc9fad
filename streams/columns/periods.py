"""Times as the day, week or month that they fall in. A time with a zone counts in UTC."""

from datetime import date

import pyarrow as pa

from ..tables.dates import COMPACT, read_time
from ..tables.kernels import pc
from .cells import canonical, distinct


def days(column: pa.Array, time_format: str) -> list[date | None]:
    """Each row's day, or None if it has no time in this format."""
    texts, places = distinct(_shortened(column, time_format))
    moments = (None if text is None else read_time(text, time_format) for text in texts)
    known = [moment and moment.date() for moment in moments]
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
    if time_format == COMPACT:
        return pc.replace_substring_regex(canonical(column), r"^(\d{8})[-_T]?\d+Z?$", r"\1")
    clock = r",?[ T]+\d\d?:\d[\d:.]+ *([AP]M)? *(Z|UTC|GMT|\+00:?00)?$"
    return pc.replace_substring_regex(canonical(column), clock, "")
