import csv
import gzip
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

from privdrift.streams import Batch, DataSettings, InputError, Rejected
from privdrift.streams.datasets import load_dataset
from privdrift.streams.datasets.own.file import holds_images
from privdrift.streams.transport.planner import lead_plan
from privdrift.streams.transport.replay import ReplaySettings, replay
from support.streams import bare_run, dataset_of, numbered

ROWS = [
    {
        "key": 100 + n,
        "size": None if n % 6 == 0 else n / 4,
        "town": ("Ayr", "Köln", None)[n % 3],
        "day": f"2024-{12 - n % 3}-{1 + n % 28:02}",
        "paid": "late" if n == 89 else ("no", "yes", "yes", None)[n % 4],
    }
    for n in range(90)
]


def save(path, rows=ROWS):
    if path.suffix == ".parquet":
        pyarrow.parquet.write_table(pa.Table.from_pylist(rows), path, row_group_size=20)
    elif path.suffix == ".npz":
        blank = {"size": np.nan, "key": np.nan}
        columns = {k: [blank.get(k, "") if r[k] is None else r[k] for r in rows] for k in rows[0]}
        np.savez(path, **columns | {"key": np.array(columns["key"], float)})
    else:
        with (gzip.open if path.suffix == ".gz" else open)(path, "wt", encoding="utf-8") as file:
            if ".jsonl" in path.suffixes:
                file.writelines(json.dumps(row) + "\n" for row in rows)
            else:
                writer = csv.DictWriter(
                    file, rows[0], delimiter="\t" if "tsv" in path.name else ","
                )
                writer.writeheader()
                writer.writerows(rows)
    return path


def read(path, **settings):
    dataset = load_dataset(
        DataSettings(**{"name": "file", "label": "paid"} | settings, path=path), 0
    )
    items = list(dataset.records())
    batch = Batch.concat([item for item in items if isinstance(item, Batch)])
    return dataset, batch, [item for item in items if isinstance(item, Rejected)]


@pytest.mark.parametrize("name", ["t.csv", "t.tsv.gz", "t.jsonl.gz", "t.parquet", "t.npz"])
def test_every_format_gives_the_same_records(tmp_path, name):
    dataset, batch, rejected = read(save(tmp_path / name), id="key")
    schema = dataset.schema
    assert (schema.classes, schema.features) == (("late", "no", "yes"), ("size", "town"))
    assert (dataset.size, rejected, batch.id.tolist()) == (90, [], [str(r["key"]) for r in ROWS])
    assert [(*schema.classes, None)[y] for y in batch.y] == [row["paid"] for row in ROWS]
    np.testing.assert_array_equal(batch.x[:, 0], np.array([r["size"] for r in ROWS], float))
    assert list(batch.content()) == list(read(save(tmp_path / "clean.csv"))[1].content())


def test_bad_lines_and_cells_are_set_aside_with_their_rows(tmp_path):
    path = save(tmp_path / "t.csv")
    with path.open("a") as file:
        file.write("1,2\n1,inf,Ayr,,no\nkey,size,town,day,paid\n7,7,Ayr,,no\n")
    dataset, batch, rejected = read(path)
    assert (len(batch), dataset.schema.classes) == (91, ("late", "no", "yes"))
    assert [r.place for r in rejected] == [f"{path}, row {row}" for row in (92, 93, 94)]
    causes = ("this row has 2", "infinite", "repeats the header")
    assert all(cause in r.reason for cause, r in zip(causes, rejected, strict=True))


@pytest.mark.parametrize("sound", [0, 2])
def test_a_file_of_mostly_broken_lines_is_refused_before_a_run(tmp_path, sound):
    path = save(tmp_path / "t.jsonl", ROWS[:sound])
    path.write_text(path.read_text() + "{oops\n" * 5)
    with pytest.raises(InputError, match=rf"row {sound + 1}: this is not JSON.*5 of"):
        read(path)


def test_interleaved_months_are_replayed_in_order_as_one_window_each(tmp_path):
    dataset, batch, _ = read(save(tmp_path / "t.parquet"), time="day", id="key")
    by_month = sorted(ROWS, key=lambda row: row["day"][:7])
    assert batch.id.tolist() == [str(row["key"]) for row in by_month]
    run = bare_run(tmp_path / "run")
    with run.connect() as stream:
        replay(stream, dataset, ReplaySettings())
        cohorts = [set(records.cohort) for _, records in lead_plan(stream, run.window, 1)]
    assert cohorts == [{"2024-10"}, {"2024-11"}, {"2024-12"}]


def test_interleaved_cohorts_of_any_other_data_set_share_windows(tmp_path):
    plain, run = numbered(0, 100), bare_run(tmp_path / "run")
    mixed = Batch(plain.x, plain.y, cohort=np.array(["a", "b"] * 50))
    with run.connect() as stream:
        replay(stream, dataset_of(mixed, mixed), ReplaySettings())
        assert [len(records) for _, records in lead_plan(stream, run.window, 1)] == [200]


def test_a_limit_counts_in_each_cohort(tmp_path):
    path = save(tmp_path / "t.csv")
    for settings, size in (({}, 5), ({"time": "day"}, 15)):
        dataset, batch, _ = read(path, limit=5, **settings)
        assert dataset.size == len(batch) == size


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"cohort": "key"}, "90 cohorts"),
        ({"label": None}, "--label"),
        ({"label": "pad"}, "Did you mean 'paid'"),
        ({"label": "size"}, "regression target"),
        ({"numeric": ("town",)}, "not numbers"),
        ({"time": "town"}, "found no time"),
        ({"ignore": ("size", "town")}, "no column is left"),
    ],
)
def test_columns_that_cannot_play_their_part_are_refused(tmp_path, settings, cause):
    with pytest.raises(InputError, match=cause):
        read(save(tmp_path / "t.csv"), **settings)


def test_only_a_file_sorted_by_its_label_is_called_so(tmp_path):
    ordered = sorted(ROWS, key=lambda row: str(row["paid"]))
    assert "sorted by its label" in read(save(tmp_path / "a.parquet", ordered))[0].note
    assert "sorted" not in read(save(tmp_path / "b.parquet"))[0].note


@pytest.mark.parametrize(("shape", "scale"), [((9, 8), 1), ((9, 8, 3), 1), ((9, 8, 3), 1 / 255)])
def test_an_npz_of_images_needs_no_label_flag(tmp_path, shape, scale):
    x = np.random.default_rng(0).integers(256, size=(12, *shape), dtype=np.uint8) * scale
    np.savez(tmp_path / "t.npz", x=x, y=np.arange(12)[:, None] % 3)
    _, batch, _ = read(tmp_path / "t.npz", label=None)
    assert batch.x.dtype == (np.uint8 if scale == 1 else np.float32)
    np.testing.assert_allclose(batch.x, x.reshape(12, 9, 8, -1), rtol=1e-6)
    assert holds_images(DataSettings(path=tmp_path / "t.npz"))
    assert not holds_images(DataSettings(path=save(tmp_path / "t.csv")))
