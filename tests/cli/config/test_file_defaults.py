import json

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from privdrift.cli.config.file_defaults import file_overrides
from privdrift.cli.main import app
from privdrift.cli.run_folder.opening import resolve_config
from privdrift.streams import DataSettings, InputError
from privdrift.streams.datasets import load_dataset
from privdrift.streams.holdout import Holdout, HoldoutSettings
from privdrift.streams.run.folder import RunFolder
from support.runs import audits, privdrift, run_jobs, sets

pytestmark = pytest.mark.slow

QUICK = sets("seed=1", "monitor.port=0", "learner.epochs=2", "references.offline=0")


def save_table(path):
    """The third month has no labels yet, and the last two lines are bad."""
    random = np.random.default_rng(0)
    lines = ["Visit;Seen on;Dose, mg;Ward;Out come"]
    for n in range(1500):
        month, ward = 3 - n % 3, random.choice(["east", "west", ""])
        label = "" if month == 3 or n % 10 == 0 else "well" if ward == "east" else "ill"
        dose = f"{random.normal(5000, 900):.2f}".replace(".", ",")
        lines.append(f"{n};2024-0{month}-09;{dose};{ward};{label}")
    path.write_text("\n".join([*lines, "1500;2024-01-09;inf;east;ill", "1501;cut off"]) + "\n")
    return path


def test_a_file_runs_without_a_config_and_every_record_is_accounted_for(tmp_path):
    path, out = save_table(tmp_path / "visits.csv"), tmp_path / "runs/visits"
    flags = ["--label", "outcome", "--id", "visit", "--time", "Seen on", "--period", "month"]
    done = privdrift("run", "--data", path.name, *flags, *QUICK, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("'Dose, mg' is a number.") == 1
    assert "could not be used: 2. " in done.stdout and "'Dose, mg' is infinite" in done.stdout
    letters = map(json.loads, (out / "dead-letters.jsonl").read_text().splitlines())
    assert {letter["place"] for letter in letters} == {f"{path}, row {n}" for n in (1502, 1503)}

    history = audits(out)
    # A month without labels trains nothing, and so opens no cohort.
    assert [f.details["cohort"] for f in history[1::2]] == ["2024-01", "2024-02", "2024-02"]
    last = history[-1]
    assert last.one("bad_records").value == 2
    assert {r.value for r in last.select("probe_success")} == {1}
    assert last.one("accuracy", cohort="all", split="holdout").value == 1
    settings = DataSettings(name="file", path=path, label="outcome", id="visit")
    records = next(iter(load_dataset(settings, 0).records()))
    roles = Holdout(RunFolder.open(out).key, HoldoutSettings()).roles(records)
    audited = sum(r.value for r in last.select("audit_records", cohort="all"))
    assert audited == (roles.audited & (records.y >= 0) & (records.id != "1500")).sum()


def test_a_wrong_column_leaves_no_run_folder(tmp_path):
    path = save_table(tmp_path / "visits.csv")
    words = ["run", "--data", str(path), "--label", "Dose, mg", "--out", str(tmp_path / "run")]
    with pytest.raises(InputError, match="regression target"):
        CliRunner().invoke(app, words, catch_exceptions=False)
    assert not (tmp_path / "run").exists()


def test_defaults_suit_the_data_and_give_way_to_the_user(tmp_path):
    def learner(path, *overrides):
        given = [*file_overrides(path, {"label": '["odd" = name]'}), *overrides]
        config = resolve_config(None, tmp_path / "run", given)
        assert config.data.label == '["odd" = name]'
        return config.learner.model, config.learner.epochs

    table = save_table(tmp_path / "visits.csv")
    assert learner(table) == learner(tmp_path) == ("mlp", 5)  # A folder of tables is a table.
    (tmp_path / "images/dark").mkdir(parents=True)
    Image.new("RGB", (8, 8)).save(tmp_path / "images/dark/0.png")
    assert learner(tmp_path / "images") == ("cnn", 5)
    assert learner(table, "learner.model=own:model", "learner.epochs=1") == ("own:model", 1)


def test_a_folder_of_images_is_learned(tmp_path):
    random = np.random.default_rng(0)
    for n in range(600):
        (folder := tmp_path / "images" / ("dark", "light")[n % 2]).mkdir(
            parents=True, exist_ok=True
        )
        pixels = random.integers(100, size=(8 + n % 3, 8, 3), dtype=np.uint8) + 150 * (n % 2)
        Image.fromarray(pixels).save(folder / f"{n}.png")
    data = file_overrides(tmp_path / "images", {})
    run_jobs(tmp_path / "run", *data, "learner.model=cnn", "references.offline=0")
    assert audits(tmp_path / "run")[-1].one("accuracy", cohort="all", split="holdout").value == 1


@pytest.mark.parametrize(("name", "label"), [("adult", "Salary"), ("electricity", "class")])
def test_the_public_tables_run_as_they_are(tmp_path, real_data, name, label):
    data = file_overrides(real_data / f"tables/{name}.csv.gz", {"label": label})
    run_jobs(tmp_path, *data, "data.limit=6000", "holdout.share=0.1", "references.offline=0")
    last = audits(tmp_path)[-1]
    assert last.one("bad_records").value == 0
    # Always naming the larger class scores 76% on Adult and 58% on Elec2.
    least = {"adult": 0.8, "electricity": 0.7}[name]
    assert last.one("accuracy", cohort="all", split="holdout").value > least
