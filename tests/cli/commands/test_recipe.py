import json
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier
from typer.testing import CliRunner

from privdrift.cli.main import app
from privdrift.monitor import audit_recipe
from privdrift.streams import InputError
from support.recipes import KEYED, noisy

RECORDS = noisy(300).round(3)
MODELS = """
from sklearn.tree import DecisionTreeClassifier

tree, seen = DecisionTreeClassifier(random_state=0), []

def make():
    return DecisionTreeClassifier(random_state=0)

def fit(records):
    seen.append(records)
    return make().fit(records[["a", "b", "c"]], records["y"])

def function(records):
    return fit(records).predict_proba
"""


@pytest.fixture
def recipe(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.py").write_text(MODELS)
    RECORDS.to_csv("table.csv", index=False)

    def recipe(*more, data="table.csv", model="own:tree", label="y"):
        words = ["--data", data, "--label", label, "--id", "id", "--model", model, "--seed", "1"]
        return CliRunner().invoke(app, ["recipe", *words, *more], catch_exceptions=False)

    return recipe


def aucs(result):
    readings = map(json.loads, result.stdout.splitlines())
    return [each["value"] for each in readings if each["metric"] == "mia_auc"]


@pytest.fixture(scope="module")
def expected():
    findings = audit_recipe(RECORDS, DecisionTreeClassifier(random_state=0), **KEYED)
    return pytest.approx([reading.value for reading in findings.select("mia_auc")])


@pytest.mark.parametrize("model", ["own:tree", "own:make", "own:fit"])
def test_it_reads_as_the_call_does(recipe, expected, model):
    assert aucs(recipe("--json", model=model)) == expected


@pytest.mark.parametrize(
    "save",
    [
        lambda: RECORDS.to_csv("saved", index=False, sep=";", decimal=",", encoding="utf-16"),
        lambda: RECORDS.to_parquet("saved"),
        lambda: RECORDS.to_json("saved", orient="records", lines=True),
    ],
    ids=["excel", "parquet", "json"],
)
def test_it_does_not_matter_how_the_file_was_saved(recipe, expected, save):
    save()
    assert aucs(recipe("--json", data="saved", label="Y")) == expected


def test_the_model_gets_numbers_text_and_gaps(recipe):
    more = {"site": np.resize(["Ely", "?", "007"], 300), "dose": np.resize(["1.5", "NA"], 300)}
    table = RECORDS.assign(**more, id=RECORDS.id.map("{:04}".format), note="x").to_csv(index=False)
    Path("joined.csv").write_text(table + table.partition("\n")[0])
    recipe("--ignore", "note", data="joined.csv", model="own:fit")
    given = sys.modules["own"].seen[0]
    assert (given.y.dtype, given.dose.dtype, "note" in given) == (np.int64, np.float64, False)
    assert set(given.site.dropna()) == {"Ely", "007"}
    assert (given.site.isna().any(), given.dose.isna().any()) == (True, True)
    assert set(given.id.str.len()) == {4}


def test_it_gates_only_when_asked_to_and_writes_the_report(recipe, tmp_path):
    plain = recipe("--report", "report.html", "--budget", "0.5")
    assert (plain.exit_code, "Verdict on the recipe: over budget" in plain.stdout) == (0, True)
    page = (tmp_path / "report.html").read_text().partition("<main>")[2]
    assert "Do not release a model" in page
    assert "snapshot" not in (page + plain.stdout).lower()
    assert recipe("--fail-on-alert", "--budget", "0.5").exit_code == 3
    assert recipe("--fail-on-alert", model="sklearn.naive_bayes:GaussianNB").exit_code == 0


@pytest.mark.parametrize(
    ("more", "options", "cause"),
    [
        ((), {"model": "tree"}, "takes module:name"),
        ((), {"model": "own:gone"}, "cannot load the model"),
        ((), {"model": "own:seen"}, "fit must be a function"),
        ((), {"model": "sklearn.pipeline:Pipeline"}, "failed with TypeError"),
        ((), {"label": "yy"}, "no column 'yy'. Did you mean 'y'"),
        (("--report", "table.csv"), {}, "would overwrite"),
        (("--budget", "2"), {}, "budget"),
    ],
)
def test_bad_input_is_named(recipe, more, options, cause):
    with pytest.raises(InputError, match=cause):
        recipe(*more, **options)


def test_copies_can_share_a_fold_and_a_row_number_that_hides_them_is_named(recipe):
    RECORDS.loc[RECORDS.index.repeat(3)].assign(id=range(900)).to_csv("table.csv", index=False)
    apart, together = (aucs(recipe("--json", "--unit", unit))[0] for unit in ("auto", "content"))
    assert apart < 0.52 < 0.58 < together
    words = "recipe", "--data", "table.csv", "--label", "y", "--model", "own:tree"
    assert "The feature 'id' is another whole number" in CliRunner().invoke(app, words).stdout


def test_a_functions_outputs_can_be_named(recipe):
    RECORDS.assign(y=np.array(["stayed", "left"])[RECORDS.y]).to_csv("table.csv", index=False)
    told = "--outputs", "probabilities", "--classes", "left,stayed"
    assert aucs(recipe("--json", *told, model="own:function"))[0] == pytest.approx(0.65, abs=0.1)


def test_one_stray_cell_that_makes_text_of_a_column_is_named(recipe, caplog):
    RECORDS.assign(d=["#DIV/0!", *range(299)]).to_csv("table.csv", index=False)
    with pytest.raises(InputError, match="fit failed"):
        recipe()
    assert (
        "'d' arrives as text, though nearly all of it is numbers: row 2 has '#DIV/0!'"
        in caplog.text
    )
