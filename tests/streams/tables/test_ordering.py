import pytest

from privdrift.streams.errors import InputError
from privdrift.streams.tables.ordering import natural_order


@pytest.mark.parametrize(
    "ordered",
    [
        ["-1", "2", "10", "1e2"],
        ["0,5", "2", "10"],
        ["2024-12-31", "2025-01-02T00:00:00+05:30", "2025-01-01T23:00:00Z"],
        ["2025-9-30", "2025-10-1"],
        ["31.12.2024", "01.02.2025"],
        ["31/01/2025", "01/02/2025"],
        ["1/31/2025 9:00", "1/31/2025 10:00", "2/1/2025"],
        ["01/01/2025", "01/02/2025"],
        ["9 Dec 2024", "1 Feb 2025"],
        ["Dec 2024", "Feb 2025"],
    ],
)
def test_numbers_and_dates_are_sorted(ordered):
    assert natural_order(ordered[::-1]) == ordered


@pytest.mark.parametrize("names", [["v10", "v9"], ["2", "final", "1"], ["nan", "inf", "1"]])
def test_other_names_keep_their_order(names):
    assert natural_order(names) == names


@pytest.mark.parametrize("names", [["1.2.10", "1.3.10", "2.1.10"], ["24.01.15", "24.02.01"]])
def test_versions_are_not_sorted_as_dates(names):
    assert natural_order(names) == names


@pytest.mark.parametrize(
    ("names", "cause"),
    [(["01/02/2025", "02/01/2025"], "day or the month"), (["1.1", "1.10"], "same number")],
)
def test_an_order_that_depends_on_the_reading_is_refused(names, cause):
    with pytest.raises(InputError, match=cause):
        natural_order(names)
