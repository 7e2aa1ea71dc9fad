"""Scores in several files, of which only the newest leaks."""

import zipfile
import zlib

import numpy as np
import pandas as pd
import pytest

from privdrift.monitor.alerts import AlertSettings
from privdrift.monitor.score_file.audit import audit_score_file
from privdrift.monitor.score_file.reader import read_score_file
from privdrift.streams import InputError


def scores(leaks=False, seed=0, rows=2000):
    member = np.arange(rows) % 2
    loss = np.random.default_rng(seed).random(rows) + 0.4 * leaks * (1 - member)
    return pd.DataFrame({"member": member, "loss": loss})


def saved(folder, tables):
    for name, table in tables.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        table.to_csv(folder / name, index=False)
    return folder


def verdict(path):
    return list(audit_score_file(read_score_file(path), AlertSettings()))[-1].verdict


@pytest.mark.parametrize("name", ["epoch_{}.csv", "epoch={}/part-0.csv", "member={1}/e={0}/0.csv"])
@pytest.mark.parametrize("leaks", [False, True])
def test_one_model_among_the_parts_is_not_hidden_by_the_others(tmp_path, name, leaks):
    tables = {name.format(n, ""): scores(leaks and n == 8, n) for n in range(1, 9)}
    if "member" in name:
        tables = {
            path.replace("member=", f"member={side}"): rows
            for path, table in tables.items()
            for side, rows in table.groupby("member")
        }
    found = verdict(saved(tmp_path, tables))
    assert found.status == ("inconclusive" if leaks else "within budget")
    assert ("alone is over the budget" in found.reason) == leaks


@pytest.mark.parametrize("leaks", [False, True])
def test_a_part_is_held_to_the_attacks_with_a_reference_too(tmp_path, leaks):
    tables = {f"{n}.csv": scores(seed=n) for n in range(1, 9)}
    for n, table in enumerate(tables.values(), 1):
        noise = np.random.default_rng(100 + n).random(len(table))
        table["ref_loss"] = table.loss + 0.1 * (noise + 0.4 * table.member * (leaks and n == 8))
    found = verdict(saved(tmp_path, tables))
    assert (found.status == "within budget", "'8.csv'" in found.reason) == (not leaks, leaks)


def test_rows_of_one_id_count_once_within_a_part(tmp_path):
    lucky = scores(rows=8).assign(id=list("abcdefgh"), loss=lambda rows: 0.6 - 0.2 * rows.member)
    tables = {"a.csv": scores().assign(id=range(2000)), "b.csv": pd.concat([lucky] * 100)}
    assert verdict(saved(tmp_path, tables)).status == "within budget"


def test_many_small_shards_of_one_model_pass(tmp_path):
    tables = {f"part-{n}.csv": scores(seed=n, rows=[0, 1, 2, 30][n % 4]) for n in range(400)}
    assert verdict(saved(tmp_path, tables)).status == "within budget"


@pytest.mark.parametrize(
    "newest",
    [
        *("snapshot=2/a.csv", "snapshot=2/_temporary/a.csv", "snapshot=2/"),
        *("b.csv", "b.csv.bz2", "b.csv.snappy"),
    ],
)
def test_a_failed_export_gives_no_pass_on_an_older_snapshot(tmp_path, newest):
    saved(tmp_path, {"snapshot=1/a.csv": scores(), "snapshot=1/a.csv.md5": scores()})
    assert verdict(tmp_path).status == "within budget"
    (tmp_path / newest).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / newest).mkdir() if newest.endswith("/") else (tmp_path / newest).touch()
    found = verdict(tmp_path)
    assert (found.status, newest.partition("/")[0] in found.reason) == ("inconclusive", True)


@pytest.mark.parametrize(
    ("other", "status"),
    [(scores(True), "inconclusive"), (pd.DataFrame({"made": ["today"]}), "within budget")],
)
def test_an_unread_sheet_matters_if_it_has_scores(tmp_path, other, status):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        scores().to_excel(book, sheet_name="first", index=False)
        other.to_excel(book, sheet_name="second", index=False)
    assert verdict(tmp_path / "a.xlsx").status == status


def test_a_part_of_hive_that_cannot_be_read_is_not_passed_over(tmp_path):
    saved(tmp_path, {"000000_0": scores()})
    (tmp_path / "000001_0.deflate").write_bytes(zlib.compress(scores(True).to_csv().encode()))
    with pytest.raises(InputError, match=r"000001_0\.deflate"):
        verdict(tmp_path)


@pytest.mark.parametrize("name", ["20250131_120000.zip", "250131_120000_train"])
def test_a_file_that_is_named_by_its_time_is_no_part(tmp_path, name):
    (saved(tmp_path, {"scores.csv": scores()}) / name).write_text("epoch 1 done")
    assert verdict(tmp_path).status == "within budget"


def test_parts_may_be_npz_files(tmp_path):
    for n in (1, 2):
        (tmp_path / f"snapshot={n}").mkdir()
        np.savez(tmp_path / f"snapshot={n}/a.npz", **scores(n == 2))
    assert verdict(tmp_path).status == "over budget"


def test_an_archive_may_have_backslashes(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for n in range(1, 9):
            archive.writestr(f"all\\snapshot={n}\\a.csv", scores(n == 8, n).to_csv(index=False))
    assert verdict(tmp_path / "a.zip").status == "over budget"


@pytest.mark.parametrize(
    ("leaking", "other", "status"),
    [
        ("after", "before", "inconclusive"),
        ("Q1 2025", "Q4 2024", "inconclusive"),
        ("v1.9", "v2.0", "within budget"),
        ("9", "10", "within budget"),
    ],
)
def test_the_alphabet_does_not_say_which_folder_is_the_newest(tmp_path, leaking, other, status):
    tables = {f"snapshot={name}/a.csv": scores(name == leaking) for name in (leaking, other)}
    assert verdict(saved(tmp_path, tables)).status == status


@pytest.mark.parametrize(
    "names",
    [("31.12", "01.02"), ("1231", "0131"), ("750", "1,000"), ("base", "step-1000", "step-500")],
)
def test_a_snapshot_that_is_newest_by_its_place_or_among_its_like_must_pass(tmp_path, names):
    table = pd.concat(scores(name == names[1]).assign(snapshot=name) for name in names)
    assert verdict(saved(tmp_path, {"a.csv": table})).status == "inconclusive"
