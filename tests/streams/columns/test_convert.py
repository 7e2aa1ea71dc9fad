import hashlib
import json
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from privdrift.streams import DataSettings
from privdrift.streams.columns.convert import convert
from privdrift.streams.columns.infer import infer_layout
from privdrift.streams.columns.layout import Feature, Layout

AGE = Feature("age", "number")


def layout_with(*features, **roles):
    return Layout({"label": "y"} | roles, features or (AGE,), ("no", "yes"))


def read(columns, **settings):
    table = pa.table(columns)
    return convert(table, infer_layout([table], DataSettings(label="y", **settings)))


def test_numbers_categories_and_missing_values_become_float32():
    done = read({"y": ["b", "a", None], "n": ["1.5", "NA", "3"], "c": ["x", None, "x"]})
    code = int(hashlib.sha256(b"x").hexdigest()[:6], 16)
    np.testing.assert_array_equal(done.batch.x, [[1.5, code], [np.nan, np.nan], [3, code]])
    assert (done.batch.x.dtype, done.batch.y.tolist()) == (np.float32, [1, 0, -1])
    assert done.layout.schema().categorical == (1,)


@pytest.mark.parametrize(
    "cell", [12345678901234, 12345678901234.0, " 12345678901234.0", Decimal("12345678901234.00")]
)
def test_an_id_is_the_same_text_in_every_type(cell):
    done = convert(pa.table({"y": ["no"], "age": [1], "k": [cell]}), layout_with(id="k"))
    assert done.batch.id.tolist() == ["12345678901234"]


def test_a_record_without_an_id_goes_by_its_content_but_one_without_a_group_is_rejected():
    table = pa.table({"y": ["no"] * 3, "age": [1, 2, 3], "k": [None, "", "007"]})
    ids = convert(table, layout_with(id="k")).batch.id
    assert (len(set(ids)), ids[2]) == (3, "007")
    assert convert(table, layout_with(group="k")).kept.tolist() == [False, False, True]


def test_each_bad_row_is_rejected_once_with_its_place_reason_and_content():
    table = pa.table(
        {
            "y": ["no", "no", "maybe", "maybe", None, "x" * 1001, "yes"],
            "age": ["inf", "1e39", "old", "1", None, "1", "2"],
        }
    )
    done = convert(table, layout_with())
    causes = ["infinite", "too large", "not a number", "2 classes", "neither", "longer"]
    assert all(c in r.reason for c, r in zip(causes, done.rejected, strict=True))
    assert done.batch.x.tolist() == [[2]]
    assert done.rejected[2].place == "the table, row 3"
    assert json.loads(done.rejected[2].content) == {"y": "maybe", "age": "old"}


def test_classes_grow_at_the_end_from_sound_rows_until_there_is_no_room():
    table = pa.table({"y": ["junk", "a", "b", "no"], "age": ["?!", "1", "1", "1"]})
    done = convert(table, layout_with(), most_classes=3)
    assert (done.layout.classes, done.batch.y.tolist()) == (("no", "yes", "a"), [2, 0])
    assert len(done.layout.schema(slots=5).classes) == 5


def test_an_empty_table_or_an_absent_column_is_no_fault():
    layout = layout_with(AGE, Feature("c", "category"), Feature("v", "list", (2,)), id="k")
    table = pa.table({"y": ["no"]})
    assert np.isnan(convert(table, layout).batch.x).tolist() == [[True] * 4]
    assert convert(table[:0], layout).batch.x.shape == (0, 4)


@pytest.mark.parametrize("cells", [[[1, 2], [3], [4, None]], ["[1, 2]", "three", "[4, null]"]])
def test_a_list_of_the_wrong_shape_costs_only_its_row(cells):
    done = convert(pa.table({"y": ["no"] * 3, "v": cells}), layout_with(Feature("v", "list", (2,))))
    np.testing.assert_array_equal(done.batch.x, [[1, 2], [4, np.nan]])


def test_channels_first_images_become_uint8_channels_last():
    images = np.random.default_rng(0).integers(256, size=(4, 3, 8, 9))
    batch = read({"y": [0, 1, 0, 1], "x": images.tolist()}).batch
    assert batch.x.dtype == np.uint8
    np.testing.assert_array_equal(batch.x, images.transpose(0, 2, 3, 1))


@pytest.mark.parametrize(
    "cell",
    [
        "2024-12-30",
        "2024-12-30T23:59:59.5Z",
        "2024-12-31T01:00:00+02:00",
        "30/12/2024 9:15",
        "12/30/2024 9:15 PM",
        "30.12.24",
        "December 30, 2024",
        1735560000,
        1735560000000,
        20241230,
        date(2024, 12, 30),
        datetime(2024, 12, 30, 23, tzinfo=UTC),
    ],
)
def test_a_time_gives_its_day_week_or_month(cell):
    columns = {"y": [0], "n": [1], "t": [cell]}
    names = [read(columns, time="t", period=p).batch.cohort[0] for p in ("day", "week", "month")]
    assert names == ["2024-12-30", "2025-W01", "2024-12"]


@pytest.mark.parametrize("cells", [["May 2024", "Jan 2025"], ["May 2024", "January 2025"]])
def test_months_may_be_written_by_name(cells):
    done = read({"y": [0, 1], "n": [1, 2], "t": cells}, time="t")
    assert done.batch.cohort.tolist() == ["2024-05", "2025-01"]


def test_a_reserved_cohort_name_is_kept_apart_from_the_reading_of_that_name():
    done = read({"y": [0, 1], "n": [1, 2], "c": ["all", "NA"]}, cohort="c")
    assert done.batch.cohort.tolist() == ["c=all", "NA"]


ODD_COLUMNS = [
    pa.array([b"\xff\x00", None]),
    pa.array([2**64 - 1, 0], pa.uint64()),
    pa.array([1e300, float("-inf")]),
    pa.array(np.array([1.5, np.nan], np.float16)),
    pa.array([2**62, None], pa.timestamp("s")),
    pa.array([-(2**62), 5], pa.timestamp("ns", "Europe/Paris")),
    pa.array([5, None], pa.duration("s")),
    pa.array([5, None], pa.time32("s")),
    pa.array([[["a"]], None]),
    pa.array([[], [None]]),
    pa.array([[{"a": 1}], []]),
    pa.array([[2**62], []], pa.list_(pa.timestamp("s"))),
    pa.array([True, None]),
    pa.array(["1,234", "[" * 5000]),
    pa.array(["9" * 400, "0001-01-01T00:00+05:00"]),
    pa.array(["a", None]).dictionary_encode(),
    pa.nulls(2),
]


@pytest.mark.parametrize("column", ODD_COLUMNS, ids=lambda column: str(column.type))
def test_a_column_of_any_type_in_any_part_is_kept_or_rejected(column):
    features = [Feature("c", kind) for kind in ("number", "category")]
    features += [Feature("c", "list", (1,)), Feature("c", "pixels", (8, 8))]
    layouts = [layout_with(feature) for feature in features]
    layouts += [layout_with(**{role: "c"}) for role in ("label", "id", "group", "cohort", "time")]
    table = pa.table({"y": ["no", "yes"], "age": [1, 2], "c": column})
    for layout in layouts:
        done = convert(table, layout, most_classes=5)
        assert len(done.batch) == done.kept.sum() == 2 - len(done.rejected)
        assert not np.isinf(done.batch.x).any()
    assert infer_layout([table], DataSettings(label="y")).features[0] == AGE
