import json
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest

from privdrift.streams import DataSettings, InputError
from privdrift.streams.columns.infer import infer_layout
from privdrift.streams.columns.layout import Layout
from privdrift.streams.columns.limits import MAX_CLASSES, MAX_FEATURES
from privdrift.streams.tables.dates import DATE_FORMATS

ROWS = 600
RANDOM = np.random.default_rng(0)
BASE = {"y": ["no", "yes"] * (ROWS // 2), "size": RANDOM.normal(size=ROWS)}


def layout_of(columns, **settings):
    table = pa.table(BASE | columns)
    return infer_layout([table[:100], table[100:]], DataSettings(**{"label": "y"} | settings))


def kinds(layout):
    return {feature.name: feature.kind for feature in layout.features}


def test_columns_with_a_role_are_never_features():
    few = [str(n % 3) for n in range(ROWS)]
    roles = {"id": "a", "cohort": "b", "group": "c", "domain": "d"}
    layout = layout_of(dict.fromkeys("abcde", few), **roles, attributes=("e",), numeric=("a",))
    assert list(kinds(layout)) == ["size", "e"]
    assert len(layout.sentences()) == 7


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["1.5", "NA", "", "?", "2", "None"] * 100, "number"),
        ([str(n / 7) for n in range(ROWS - 3)] + ["oops"] * 3, "number"),
        (["0", "1", "2", "3+"] * 150, "category"),
        ([True, False] * 300, "category"),
        ([[1.0, 2.0]] * ROWS, "list"),
    ],
)
def test_a_type_follows_from_the_cells(cells, kind):
    assert kinds(layout_of({"c": cells}))["c"] == kind


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("c", RANDOM.permutation(ROWS) + 5000, "row number"),
        ("OrderID", RANDOM.integers(10**9, size=ROWS), "an id"),
        ("c", [f"said {n} things" for n in range(ROWS)], "free text"),
        ("c", ["2024-03-01 10:00"] * ROWS, "times"),
        ("c", [""] * ROWS, "empty"),
        ("c", [f"{'$€'[n % 2]}{n % 50}" for n in range(ROWS)], "currencies"),
        ("c", [f"{n % 50} {'kg' if n % 2 else 'lb'}" for n in range(ROWS)], "units"),
    ],
)
def test_ids_and_free_text_are_features_only_on_request(name, cells, reason):
    assert reason in layout_of({name: cells}).left_out[name]
    assert kinds(layout_of({name: cells}, categorical=(name,)))[name] == "category"


@pytest.mark.parametrize(
    ("name", "cells"),
    [("patient_id", np.arange(ROWS) // 3), ("who", [f"P{n // 3:04}" for n in range(ROWS)])],
)
def test_a_repeating_id_warns_unless_it_is_the_group(name, cells):
    [warning] = layout_of({name: cells}).warnings
    assert name in warning and "about 3 records" in warning
    assert layout_of({name: cells}, group=name).warnings == ()


@pytest.mark.parametrize("days", [5, 200])
@pytest.mark.parametrize("clock", ["", " %H:%M"])
@pytest.mark.parametrize("written", [each for each in DATE_FORMATS if "%d" in each])
def test_dates_are_no_feature_however_they_are_written(written, clock, days):
    moments = (datetime(2024, 3, 1) + timedelta(n % days) for n in range(ROWS))
    layout = layout_of({"c": [moment.strftime(written + clock) for moment in moments]})
    assert "times" in layout.left_out["c"] and not layout.warnings


@pytest.mark.parametrize("written", ["20-{:02}-55", "1.{}.2", "ward 3, bed {:02}"])
def test_codes_in_three_parts_are_no_dates(written):
    cells = [written.format(n % 30) for n in range(ROWS)]
    assert kinds(layout_of({"c": cells}))["c"] == "category"


def test_repeats_are_seen_among_more_ids_than_are_followed():
    users = RANDOM.permutation(np.arange(100_000) // 2)
    table = pa.table({"y": users % 2, "size": RANDOM.normal(size=len(users)), "user_id": users})
    pieces = (table[at : at + 500] for at in range(0, len(table), 500))
    assert "about 2 records" in infer_layout(pieces, DataSettings(label="y")).warnings[0]


@pytest.mark.parametrize("cells", [RANDOM.normal(size=ROWS), RANDOM.integers(10**6, size=ROWS)])
def test_a_regression_target_is_refused_unless_declared_classes(cells):
    with pytest.raises(InputError, match="regression target"):
        layout_of({"y": cells})
    assert len(layout_of({"y": cells}, categorical=("y",)).classes) == len(set(cells))


def test_labels_that_differ_only_in_spelling_are_pointed_out():
    [warning] = layout_of({"y": ["<=50K", "<=50K.", ">50K"] * (ROWS // 3)}).warnings
    assert "'<=50K' and '<=50K.'" in warning


def test_a_hundred_numbered_classes_are_classes_in_their_order():
    assert layout_of({"y": np.arange(ROWS)[::-1] % 100}).classes == tuple(map(str, range(100)))


def test_too_many_classes_are_refused_before_the_rest_is_read():
    def pieces():
        yield pa.table({"y": [f"c{n}" for n in range(MAX_CLASSES + 1)]})
        raise AssertionError

    with pytest.raises(InputError, match="limit of 10,000"):
        infer_layout(pieces(), DataSettings(label="y"))


def test_too_wide_a_record_is_refused():
    table = pa.table({"y": [0], "x": [[0.5] * (MAX_FEATURES + 1)]})
    with pytest.raises(InputError, match="limit of 20,000"):
        infer_layout([table], DataSettings(label="y"))


def test_names_match_loosely_and_a_typo_gets_a_suggestion():
    assert layout_of({}, label=" Y").roles == {"label": "y"}
    with pytest.raises(InputError, match=r"data\.ignore names\. Did you mean 'size'"):
        layout_of({}, ignore=("sise",))


def test_dates_that_read_two_ways_are_refused():
    with pytest.raises(InputError, match="day or the month"):
        layout_of({"t": ["01/02/2024"] * ROWS}, time="t")


def test_a_layout_survives_json_and_a_newer_one_is_refused():
    layout = layout_of({"x": [[1, 2]] * ROWS, "e": [""] * ROWS}, attributes=("size",))
    state = json.loads(json.dumps(layout.state()))
    assert Layout.parse(state) == layout
    with pytest.raises(InputError, match="Upgrade"):
        Layout.parse(state | {"format": 9})


@pytest.mark.parametrize("day", ["01/01/2025", "03-03-25 10:00"])
def test_the_first_dates_of_a_stream_must_show_whether_the_day_comes_first(day):
    table, settings = pa.table(BASE | {"at": [day] * ROWS}), DataSettings(label="y", time="at")
    assert infer_layout([table], settings).time_format.startswith("%d")
    with pytest.raises(InputError, match=r"read alike as day.month.year and as month.day.year"):
        infer_layout([table], settings, more_to_come=True)


@pytest.mark.parametrize(
    "day", ["2025-01-01", "2025/01/01", "01.01.2025", "01/13/2025", "1 Jan 2025"]
)
def test_a_stream_may_begin_with_a_date_that_reads_one_way(day):
    table, settings = pa.table(BASE | {"at": [day] * ROWS}), DataSettings(label="y", time="at")
    assert infer_layout([table], settings, more_to_come=True) == infer_layout([table], settings)
