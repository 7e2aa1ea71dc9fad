"""A run on a table with free text and groups: its verdict, `check --strict` and its exports."""

import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from typer.testing import CliRunner

from privdrift.cli.main import app
from privdrift.monitor.erasure import erase_from_outputs
from privdrift.monitor.readings import Findings, Verdict
from privdrift.monitor.score_file.writer import write_outputs
from privdrift.streams.columns.infer import infer_layout
from privdrift.streams.dataset import DataSettings, Schema
from privdrift.streams.erasure.owners import WantedUnits
from privdrift.streams.transport.evaluation import StreamHeader
from support.reports import words
from support.runs import audits, run_jobs

CAVEAT = (
    "privdrift left the column '<b>notes' out of the features, so the verdict does not cover a "
    "model that reads it."
)


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("left-out"), range(600)
    x = np.random.default_rng(0).normal(size=len(rows))
    table = {"visit": [f"v{n}" for n in rows], "person": [f"p{n // 2}" for n in rows]}
    table |= {"<b>notes": [f"said {n} things" for n in rows], "x": x, "skip": x, "y": x > 0}
    pd.DataFrame(table).to_csv(folder / "visits.csv", index=False)
    data = f"path={folder / 'visits.csv'}", "name=file", "label=y", "id=visit", "group=person"
    settings = [f"data.{each}" for each in (*data, 'ignore=["skip"]')]
    settings += ["references.offline=0", "learner.epochs=1", "holdout.share=0.4"]
    run_jobs(folder / "run", *settings, "monitor.outputs=true", "monitor.exposed=20")
    return folder / "run"


def test_a_column_that_privdrift_dropped_is_named_in_the_verdict_and_the_report(out):
    assert audits(out)[-1].verdict.reason.endswith(CAVEAT)
    command("report", out)
    page = (out / "report.html").read_text()
    assert CAVEAT in words(page, "untested")
    assert "<b>notes" not in page


def test_many_dropped_columns_are_counted():
    table = {f"t{n}": [f"text {row} here" for row in range(40)] for n in range(7)}
    table |= {"x": [0.5, 1.5] * 20, "y": ["a", "b"] * 20, "void": [""] * 40}
    caveat = infer_layout([pa.table(table)], DataSettings(label="y")).caveat()
    assert "columns 't0', 't1', 't2', 't3', 't4' and 2 more out of" in caveat


def test_a_header_of_the_first_release_keeps_its_fields():
    stated = "run", Schema(("a", "b"), (1,)), 1, "", 1000, None
    old, new = StreamHeader(*stated, reader=1), StreamHeader(*stated, "a caveat")
    assert [*old.fields()] == ["run", "schema", "size", "note", "message_bytes", "message_rows"]
    assert [StreamHeader.parse(each.fields()) for each in (old, new)] == [old, new]


@pytest.mark.parametrize(("weak", "status"), [(True, 4), (False, 0)])
def test_strict_fails_a_pass_that_had_no_reference(out, monkeypatch, weak, status):
    passed = Findings("1", verdict=Verdict("within budget", "As stated.", "loss", weak))
    monkeypatch.setattr("privdrift.monitor.history.history.History.audit", lambda *_: passed)
    assert command("check", out).exit_code == 0
    strict = command("check", out, "--strict")
    assert (strict.exit_code, "references.offline = 1" in strict.stdout) == (status, weak)


def test_the_exports_join_on_the_record_and_lose_an_erased_group(out, tmp_path):
    out = shutil.copytree(out, tmp_path / "run")
    file, exposed = out / f"outputs/{audits(out)[-1].snapshot}.parquet", out / "exposed.csv"
    outputs = pd.read_parquet(file)
    assert [*outputs][-1] == "record"
    joined = pd.read_csv(exposed).merge(outputs, left_on="id", right_on="record", validate="1:1")
    assert (len(joined), joined["member"].all()) == (20, True)
    assert [f"p{int(name[1:]) // 2}" for name in joined["record"]] == [*joined["id_y"]]

    assert command("erase", out, joined["id_y"][0]).exit_code == 0
    left = {*pd.read_parquet(file)["record"], *pd.read_csv(exposed)["id"]}
    assert joined["record"][0] not in left
    assert len(pd.read_parquet(file)) == len(outputs) - 2


def test_a_record_id_beside_a_hash_is_erased_without_the_pool(tmp_path):
    two = np.arange(2)
    names = {"ids": ["hash0", "hash1"], "records": ["p1", "v1"], "owners": ["p0", "p1"]}
    rest = {"member": two, "labels": two, "outputs": {"loss": two}, "cohort": None}
    write_outputs(file := tmp_path / "1.parquet", snapshot="1", **names, **rest)
    assert erase_from_outputs(file, WantedUnits(["p1"], "person"), set()) == 1
    assert [*pd.read_parquet(file)["id"]] == ["hash0"]
