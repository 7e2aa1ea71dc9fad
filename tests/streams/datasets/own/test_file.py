import csv
import gzip
import json
import shutil
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.dataset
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
    assert "sorted by its label" in read(save(tmp_path / "c.parquet", ordered + ROWS[:9]))[0].note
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


def in_parts(folder, suffix="parquet"):
    folder.mkdir()
    for number in range(12):
        save(folder / f"part-{number}.{suffix}", ROWS[8 * number :][:8])
    (folder / "_SUCCESS").touch()
    (folder / ".part-0.parquet.crc").write_bytes(b"crc\0")
    return folder


def without_suffixes(folder, name):
    for part in [*in_parts(folder).glob("part-*")]:
        part.rename(folder / name.format(int(part.stem.removeprefix("part-"))))
    return folder


def in_partitions(folder):
    table = pa.Table.from_pylist(ROWS)
    options = {"partitioning": ["paid", "town"], "partitioning_flavor": "hive"}
    pyarrow.dataset.write_dataset(table, folder, format="parquet", **options)
    return folder


def in_a_workbook(path):
    book = openpyxl.Workbook()
    book.active.append(["Made for the board", "in March"])
    sheet = book.create_sheet("loans")
    for row in (["Loans"], [], list(ROWS[0])):
        sheet.append(row)
    for row in ROWS:
        sheet.append([*(row | {"day": date.fromisoformat(row["day"])}).values()])
    book.save(path)
    return path


def zipped(folder):
    return shutil.make_archive(folder, "zip", folder.parent, folder.name)


@pytest.mark.parametrize(
    ("saved", "in_order"),
    [
        (in_parts, True),
        (lambda path: in_parts(path, "csv.gz"), True),
        (in_partitions, False),
        (in_a_workbook, True),
        (lambda path: zipped(in_parts(path, "csv")), True),
        (lambda path: zipped(in_partitions(path)), False),
        (lambda path: without_suffixes(path, "{:06}_0"), True),
        (lambda path: without_suffixes(path, "20250131_120000_00007_k3x9p_bucket-{:05}"), True),
    ],
    ids=["parquet parts", "csv parts", "hive", "xlsx", "zip", "zip of hive", "000000_0", "athena"],
)
def test_parts_partitions_workbooks_and_archives_read_as_one_file(tmp_path, saved, in_order):
    def records(path):
        batch = read(path, id="key", time="day")[1]
        rows = zip(batch.id, batch.y, batch.content(), batch.cohort, strict=True)
        return list(rows) if in_order else sorted(rows)

    path = saved(tmp_path / "table")
    assert records(path) == records(save(tmp_path / "clean.csv"))
    assert not holds_images(DataSettings(name="file", path=path, label="paid"))


def test_a_fault_names_its_part(tmp_path):
    folder = in_parts(tmp_path / "table", "csv")
    with (folder / "part-1.csv").open("a") as file:
        file.write("1,2\n")
    assert [bad.place for bad in read(folder)[2]] == [f"{folder}/part-1.csv, row 10"]
    (folder / "part-12.parquet").write_bytes(b"PAR1\x15 cut off")
    with pytest.raises(InputError, match=r"part-12\.parquet: the file is damaged"):
        read(folder)
    (folder / "part-2.csv").write_text("1,2,Ayr,2024-01-01,no\n" * 2)
    with pytest.raises(InputError, match=r"part-2\.csv: the columns differ"):
        read(folder)
    (folder / "_delta_log").mkdir()
    (folder / "_delta_log/0.json").touch()
    for path in (folder, Path(zipped(folder))):
        with pytest.raises(InputError, match="include deleted rows"):
            read(path)


def test_a_file_that_is_no_part_is_named_and_a_linked_folder_is_read(tmp_path, caplog):
    (folder := tmp_path / "table").mkdir()
    (folder / "linked").symlink_to(in_parts(tmp_path / "parts"))
    (folder / "more.csv.bz2").touch()
    with caplog.at_level("INFO", "privdrift"):
        assert len(read(folder)[1]) == 90
    assert "12 parts are read, but not 'more.csv.bz2'." in caplog.text


def test_a_workbooks_numbers_need_no_decimal_mark(tmp_path):
    book = openpyxl.Workbook()
    for row in (["size\nin m", "paid"], [1.234, "no"], ["2,5", "yes"]):
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    dataset, batch, _ = read(tmp_path / "t.xlsx", decimal="comma")
    assert (dataset.schema.features, batch.x[:, 0]) == (("size in m",), pytest.approx([1.234, 2.5]))


@pytest.mark.parametrize("unit", ["", "$"])
def test_a_bound_reads_as_its_number_and_loses_no_row(tmp_path, unit):
    coded = ["{}80+", ">{}80", "<= {}5", "{}80 or more", "under {}5"]
    cells = [each.format(unit) for each in coded] + [f"{unit}{n}" for n in range(200)] * 2
    rows = [{"size": cell, "paid": at % 2} for at, cell in enumerate(cells)]
    _, batch, rejected = read(save(tmp_path / "t.csv", rows))
    assert (batch.x[:6, 0].tolist(), rejected) == ([80, 80, 5, 80, 5, 0], [])


def test_an_age_with_a_bound_may_name_its_years(tmp_path):
    coded = ["90+ years", "80 yrs+", "80plus", "Under 1 year", "85 years or older", "<6 months"]
    rows = [{"age": cell, "paid": at % 2} for at, cell in enumerate([*coded, *[*range(99)] * 2])]
    _, batch, rejected = read(save(tmp_path / "t.csv", rows))
    assert (batch.x[:6, 0].tolist(), len(rejected)) == ([90, 80, 80, 1, 85, 0], 1)


def test_parts_may_spell_a_column_in_another_case(tmp_path):
    table = pa.Table.from_pylist(ROWS)
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
    pyarrow.parquet.write_table(table, tmp_path / "b.parquet")
    clean = read(tmp_path)
    loud = table.rename_columns([name.upper() for name in table.column_names])
    pyarrow.parquet.write_table(loud, tmp_path / "b.parquet")
    dataset, batch, _ = read(tmp_path)
    assert (dataset.schema, dataset.note) == (clean[0].schema, clean[0].note)
    assert [*batch.content()] == [*clean[1].content()]


def dated(path, written, days=range(90)):
    start = date(2025, 1, 1)
    rows = [{"day": f"{start + timedelta(n):{written}}", "a": n % 7, "paid": n % 2} for n in days]
    return read(save(path / "t.csv", rows), time="day")


@pytest.mark.parametrize(
    "written",
    [
        "%Y%m%d093000",
        "%Y%m%d0930",
        "%Y%m%d09",
        "%Y%m%d",
        "%Y%m",
        "%d/%m/%y",
        "%m-%d-%y 9:30 PM UTC",
    ],
)
def test_three_months_read_as_three_months(tmp_path, caplog, written):
    with caplog.at_level("INFO", "privdrift"):
        assert set(dated(tmp_path, written)[1].cohort) == {"2025-01", "2025-02", "2025-03"}
    assert "3 cohorts, from 2025-01 to 2025-03" in caplog.text


def test_one_day_of_each_month_is_not_taken_for_a_year(tmp_path):
    assert max(dated(tmp_path, "15/%m/%y", range(730))[1].cohort) == "2026-12"


def test_a_year_that_may_come_first_is_refused_with_both_readings(tmp_path):
    with pytest.raises(InputError, match=r"2001-01-25 to 2031-03-25.* 2025-01-01 to 2025-03-31"):
        dated(tmp_path, "%y/%m/%d")


@pytest.mark.parametrize("years", [1, 4, 12, 25])
def test_years_of_dates_are_not_misread_whichever_end_has_the_year(tmp_path, years):
    days = np.linspace(364 - 365 * years, 364, 4000).round().tolist()
    with pytest.raises(InputError, match="may come first"):
        dated(tmp_path, "%y/%m/%d", days)
    assert max(dated(tmp_path, "%d/%m/%y", days)[1].cohort) == "2025-12"


@pytest.mark.parametrize("american", [20, 45, 70])
def test_dates_of_two_countries_in_one_column_are_refused(tmp_path, american):
    days = [date(2025, 1, 1) + timedelta(n) for n in range(90)]
    written = ["%m/%d/%Y"] * american + ["%d/%m/%Y"] * (90 - american)
    rows = [
        {"day": f"{day:{way}}", "a": day.day % 7, "paid": day.day % 2}
        for day, way in zip(days, written, strict=True)
    ]
    with pytest.raises(InputError, match="some of its dates are"):
        read(save(tmp_path / "t.csv", rows), time="day")


@pytest.mark.parametrize(("zone", "last"), [("EST", "2025-02"), ("CST", "2025-01")])
def test_a_zone_moves_the_day_or_is_named_as_unclear(tmp_path, zone, last):
    dataset, batch, _ = dated(tmp_path, f"%d/%m/%Y 23:00 {zone}", range(31))
    assert (batch.cohort[-1], "'CST' is unknown" in dataset.note) == (last, zone == "CST")


def test_a_column_of_parquet_that_is_ignored_is_not_read(tmp_path):
    broken = pa.array([b"\xff"] * 90).view(pa.string())
    table = pa.Table.from_pylist(ROWS).append_column("note", broken)
    pyarrow.parquet.write_table(table, path := tmp_path / "t.parquet")
    assert len(read(path, ignore=("Note",))[1]) == 90
    with pytest.raises(InputError, match="damaged"):
        read(path, ignore=("note",), attributes=("note",))
