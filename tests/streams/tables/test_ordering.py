import pytest

from privdrift.streams.errors import InputError
from privdrift.streams.tables.ordering import evident_order, natural_order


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
        ["2025-01-20 10:00 UTC", "2025-02-14 10:00 UTC"],
        ["31/01/2025 10:00 CET", "31/01/2025 9:30 GMT"],
        ["2025-01-31 11:00 CST", "2025-01-31 1:00 PM CST"],
        ["202501011200", "20250102"],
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
    [
        (["01/02/2025", "02/01/2025"], "day or the month"),
        (["1.1", "1.10"], "same number"),
        (["25/01/30", "25/02/01"], "the year"),
        (["2025-01-01 1:00 IST", "2025-01-01 2:00 Z"], "'IST'"),
    ],
)
def test_an_order_that_depends_on_the_reading_is_refused(names, cause):
    with pytest.raises(InputError, match=cause):
        natural_order(names)


@pytest.mark.parametrize("ordered", [["v9", "v10"], ["m_2024-12-31.pt", "m_2025-01-02.pt"], ["a"]])
def test_the_same_words_around_a_count_or_a_date_have_an_evident_order(ordered):
    assert evident_order(ordered[::-1]) == ordered


@pytest.mark.parametrize("names", [["a", "b"], ["v1.9", "v1.10"], ["a1", "b2"], ["1", "final"]])
def test_other_names_have_none(names):
    assert evident_order(names) is None
