"""Models and `fit` get records back as they were given, also after the run is reopened."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import torch
from polars.testing import assert_frame_equal
from torch.utils.data import StackDataset, Subset, TensorDataset

from privdrift.monitor import Monitor
from privdrift.streams import InputError
from support.own_loop import Spy, table

ROWS = 300


def returned(folder, records, **options):
    """What the model and `fit` get from a reopened run, and the rows that each should get."""
    model, given = Spy(), []
    options |= {"outputs": "logits", "fit": lambda rows: given.append(rows) or Spy()}
    with Monitor(folder, **options) as monitor:
        monitor.observe(records)
    with Monitor(folder, **options) as monitor:
        monitor.audit(model)
        train = monitor.may_train(records, reference=True)
    return model.asked[0], ~train, given[0], train


def mixed():
    n = np.arange(ROWS)
    return pd.DataFrame(
        {
            "exact": n / 3 + 1e9,
            "small": n.astype("int16"),
            " spaced name": np.where(n % 7, " NA ", None),
            "objects": pd.Series(np.where(n % 5, "a", None), dtype=object),
            "nans": pd.Series(["b" if i % 4 else np.nan for i in n], dtype=object),
            "size": pd.Categorical(np.where(n % 2, "S", "L"), ["S", "M", "L"], ordered=True),
            "nullable": pd.Series(n, dtype="Int32").where(n % 3 > 0),
            "flag": n % 2 == 0,
            "when": pd.Timestamp("2026-01-01", tz="Europe/Paris") + pd.to_timedelta(n, "h"),
            "text": [f"a review, number {i}" for i in n],
            "nothing": np.nan,
            "y": n % 2,
        }
    )


def test_a_pandas_frame_keeps_its_columns_types_and_values(tmp_path):
    frame = mixed()
    x, pooled, given, train = returned(tmp_path, frame.set_axis(frame.index * 2), label="y")
    expected = frame[pooled].drop(columns="y").reset_index(drop=True)
    pd.testing.assert_frame_equal(x, expected, check_exact=True)
    pd.testing.assert_frame_equal(given, frame[train].reset_index(drop=True), check_exact=True)
    assert {type(value) for value in given.objects} == {str, type(None)}
    assert {type(value) for value in given.nans} == {str, float}


def test_a_polars_frame_keeps_its_columns_types_and_values(tmp_path):
    frame = pl.from_pandas(mixed()).with_columns(
        pl.col("size").cast(pl.String).cast(pl.Enum(["S", "M", "L"])),
        pl.col("objects").cast(pl.Categorical),
    )
    x, pooled, given, train = returned(tmp_path, frame, label="y")
    assert_frame_equal(x, frame.filter(pooled).drop("y"))
    assert_frame_equal(given, frame.filter(train))


def test_an_arrow_table_comes_back_with_the_features_named(tmp_path):
    records = pa.Table.from_pandas(mixed()).replace_schema_metadata(None)
    x, pooled, _, _ = returned(tmp_path, records, label="y", features=["size", "small"])
    assert x.equals(records.select(["size", "small"]).filter(pooled))


def test_a_frame_and_its_labels_may_come_as_a_pair(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(ROWS, 3)))
    y = pd.Series(["no", "yes"] * (ROWS // 2))
    x, pooled, (rows, labels), train = returned(tmp_path, (frame, y), classes=["no", "yes"])
    pd.testing.assert_frame_equal(x, frame[pooled].reset_index(drop=True))
    assert (rows.shape, labels.tolist()) == ((train.sum(), 3), y[train].tolist())


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [((5,), "float64"), ((4, 2), "float16"), ((8, 8, 3), "uint8"), ((3, 8, 8), "float32")],
)
def test_arrays_keep_their_shape_and_type(tmp_path, shape, dtype):
    values = (np.random.default_rng(0).random((ROWS, *shape)) * 255).astype(dtype)
    x, pooled, (rows, y), train = returned(tmp_path, (values, np.arange(ROWS) % 2))
    np.testing.assert_array_equal(x, values[pooled], strict=True)
    np.testing.assert_array_equal(rows, values[train], strict=True)
    np.testing.assert_array_equal(y, np.arange(ROWS)[train] % 2, strict=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int64])
def test_tensors_keep_their_shape_and_type(tmp_path, dtype):
    images = (torch.rand(ROWS, 1, 8, 8) * 1000).to(dtype)
    records = {"image": images, "y": torch.arange(ROWS) % 2, "key": [f"{n}" for n in range(ROWS)]}
    x, pooled, given, train = returned(tmp_path, records, label="y", id="key")
    torch.testing.assert_close(x, images[pooled], rtol=0, atol=0)
    assert given["key"].tolist() == np.flatnonzero(train).astype(str).tolist()


def test_types_may_widen_and_categories_grow_from_night_to_night(tmp_path):
    monitor, model = Monitor(tmp_path, label="y", id="key", outputs="logits"), Spy()
    first = table(0, 500, count=1, kind=pd.Categorical(["b"] * 500), note=np.nan)
    second = table(500, 1000, count=0.5, kind=pd.Categorical(["a"] * 500), note="late")
    monitor.observe(first), monitor.observe(second[second.columns[::-1]]), monitor.audit(model)
    seen = model.asked[0].drop(columns=["a", "b"]).drop_duplicates().astype(object).fillna("")
    assert seen.to_numpy().tolist() == [[1.0, "b", ""], [0.5, "a", "late"]]


def test_a_record_has_one_role_in_every_library(tmp_path):
    frame, monitor = mixed(), Monitor(tmp_path, label="y")
    forms = frame, pl.from_pandas(frame), pa.Table.from_pandas(frame)
    assert len({monitor.may_train(records).tobytes() for records in forms}) == 1


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ("table.csv", "the records are a str"),
        ((np.zeros((5, 2)), np.zeros(4)), "'y' has 4 rows"),
        ((scipy.sparse.eye(5), np.zeros(4)), "'y' has 4 rows"),
        ((np.zeros((5, 2)), np.eye(5)), "the label is a list"),
        ((np.zeros((99, 2)), np.arange(99) / 7), "regression target"),
        ((np.zeros((2, 20_001)), np.arange(2)), "limit of 20,000"),
        (table(0, 4).assign(a=[1, "x", 2, 3]), "column a"),
        (table(0, 4).set_axis(["a", "a", "b", "y"], axis=1), "the same name"),
    ],
)
def test_records_that_cannot_be_read_are_refused_by_name(tmp_path, records, message):
    with pytest.raises(InputError, match=message):
        Monitor(tmp_path, label="y").observe(records)


def test_changed_columns_are_refused_and_the_run_goes_on(tmp_path):
    monitor = Monitor(tmp_path / "table", label="y", id="key")
    records = table(0, 20)
    monitor.observe(records)
    for changed, message in (
        (records.drop(columns="a"), "lack the column 'a'"),
        (records.assign(c=1), "a new column 'c'"),
        (records.assign(a="1"), "'a' holds large_string"),
    ):
        with pytest.raises(InputError, match=message):
            monitor.observe(changed)
    assert [monitor.observe(r) for r in (table(20, 30), records[:0])] == [10, 0]
    arrays = Monitor(tmp_path / "arrays")
    arrays.observe((np.zeros((3, 4)), [0, 1, 0]))
    with pytest.raises(InputError, match=r"shape \(5,\), but the run's have \(4,\)"):
        arrays.observe((np.zeros((3, 5)), [0, 1, 0]))


@pytest.mark.parametrize("named", [False, True])
def test_a_torch_dataset_reads_as_its_tensors_do(tmp_path, named):
    x, y = torch.randn(200, 3), torch.arange(200) % 2
    dataset = StackDataset(x=x, y=y) if named else TensorDataset(x, y)
    with Monitor(tmp_path, label="y", seed=1) as monitor:
        assert monitor.observe(Subset(dataset, range(200))) == 200
        assert monitor.observe((x, y)) == 0
        assert (monitor.may_train(dataset) == monitor.may_train((x, y))).all()


def test_a_dataset_of_unequal_items_is_refused(tmp_path):
    dataset = StackDataset([torch.ones(2), torch.ones(3)], [0, 1])
    with pytest.raises(InputError, match="cannot be joined"):
        Monitor(tmp_path).observe(dataset)
