from datetime import UTC, datetime

import pyarrow as pa
import pytest

from privdrift.streams import DataSettings, InputError
from privdrift.streams.columns.infer import infer_layout
from privdrift.streams.tables.dates import COMPACT, DATE_FORMATS, ISO, read_time, unknown_zone


@pytest.mark.parametrize(
    "text",
    [
        "2025-01-31T23:30:00Z",
        "2025-01-31 23:30 UTC",
        "2025-01-31 23:30:00.000 +0000 UTC",
        "2025-02-01 05:00+05:30",
        "2025-02-01 01:30 UTC+2",
        "2025-01-31 18:30 gmt-05:00",
        "2025-02-01 00:30 CET",
        "2025-02-01 00:30 Europe/Berlin",
        "2025-02-01T00:30+01:00[Europe/Berlin]",
        "20250201T003000+0100",
        "20250131_233000",
        "1738366200000",
        "1/31/2025 3:30 p.m. PST",
        "Feb 1, 2025, 12:30 AM +01",
        "Fri, 31 Jan 2025 23:30:00 GMT",
        "Sat Feb 01 2025 00:30:00 GMT+0100 (Central European Standard Time)",
        "Fri Jan 31 23:30:00 UTC 2025",
    ],
)
def test_every_spelling_is_the_same_moment(text):
    read = {read_time(text, each) for each in (ISO, COMPACT, *DATE_FORMATS)}
    assert (read, unknown_zone(text)) == ({None, datetime(2025, 1, 31, 23, 30, tzinfo=UTC)}, "")


@pytest.mark.parametrize("zone", ["IST", "Mars/Olympus", "../../etc/passwd", "+99:00"])
def test_what_is_not_one_zone_is_named(zone):
    assert unknown_zone(f"2025-01-31 23:30 {zone}") == zone


def test_a_refusal_shows_the_range_of_dates_that_take_turns():
    table = pa.table({"on": ["01/02/2025", "03/04/2025"] * 200, "paid": ["no", "yes"] * 200})
    with pytest.raises(InputError, match="from 2025-02-01 to 2025-04-03 as day/month/year"):
        infer_layout([table.append_column("n", [[1] * 400])], DataSettings(label="paid", time="on"))
