import importlib
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from privdrift.monitor import audit_recipe, compare_recipes
from privdrift.streams import InputError
from support.recipes import FEATURES, KEYED, function_of, noisy

RECORDS = noisy()
RECIPES = {
    "tree": DecisionTreeClassifier(random_state=0),
    "timid": LogisticRegression(C=1e-3),
    "linear": LogisticRegression(),
}


@pytest.fixture(scope="module")
def comparison():
    return compare_recipes(RECORDS, RECIPES, **KEYED, scoring="log_loss")


def test_the_best_is_the_most_useful_of_those_within_budget(comparison):
    statuses = [each.verdict.status for each in comparison.findings.values()]
    assert statuses == ["over budget", "within budget", "within budget"]
    assert comparison.best == "linear"
    assert "Best: linear" in str(comparison)


def test_each_candidate_reads_as_in_an_audit_of_its_own(comparison):
    alone = audit_recipe(RECORDS, RECIPES["timid"], **KEYED)
    assert [replace(r, time="") for r in comparison.findings["timid"].readings] == [
        replace(r, time="") for r in alone.readings
    ]


def test_differences_are_paired_with_the_first(comparison):
    tree, _, linear = comparison.rows
    assert "auc_difference" not in tree
    assert linear["auc_difference"].value == pytest.approx(linear["auc"].value - tree["auc"].value)
    assert max(linear["auc_difference"].high, linear["log_loss_difference"].high) < 0
    twins = compare_recipes(RECORDS, {"a": GaussianNB(), "b": GaussianNB()}, label="y").rows[1]
    assert (twins["accuracy_difference"].low, twins["accuracy_difference"].high) == (0, 0)
    assert twins["accuracy"].low < twins["accuracy"].high


def test_a_leaky_candidate_never_wins_by_its_utility():
    def prefers_trees(model, x, y):
        return isinstance(model, DecisionTreeClassifier) + 0.0

    recipes = {name: RECIPES[name] for name in ("tree", "linear")}
    assert compare_recipes(RECORDS, recipes, **KEYED, scoring=prefers_trees).best == "linear"
    assert compare_recipes(RECORDS, {"tree": RECIPES["tree"]}, **KEYED).best is None


def test_the_users_scorer_gets_the_holdouts():
    scorer = get_scorer("accuracy")
    row = compare_recipes(RECORDS, {"tree": RECIPES["tree"]}, **KEYED, scoring=scorer).rows[0]
    assert row["score"].value == pytest.approx(row["accuracy"].value)


def test_a_pass_by_a_hair_is_not_chosen_from_among_many():
    alone = audit_recipe(RECORDS, GaussianNB(), **KEYED)
    high = max(alone.one("mia_auc", attack=a).high for a in ("loss", "rmia_offline", "learned"))
    options = KEYED | {"alerts": {"budget": high + 0.002}}
    assert compare_recipes(RECORDS, {"one": GaussianNB()}, **options).best == "one"
    many = compare_recipes(RECORDS, {"one": GaussianNB(), "tree": RECIPES["tree"]}, **options)
    assert (many.findings["one"].verdict.status, many.best) == ("within budget", None)
    assert "Too near the budget" in many.reason


def test_a_candidate_that_fails_costs_only_its_own_row():
    recipes = {"broken": LogisticRegression(C=-1), "none": None, "linear": LogisticRegression()}
    comparison = compare_recipes(RECORDS, recipes, **KEYED)
    assert [row["status"] for row in comparison.rows] == ["failed", "failed", "within budget"]
    assert comparison.best == "linear"
    verdict = comparison.findings["broken"].verdict
    assert verdict.status == "inconclusive"
    assert "folds 1 and 2" in verdict.reason
    assert verdict.reason in str(comparison)


class Counted(GaussianNB):
    fits, most = 0, np.inf

    def fit(self, x, y):
        if Counted.fits >= Counted.most:
            raise KeyboardInterrupt
        Counted.fits += 1
        return super().fit(x, y)


def test_it_resumes_and_fits_again_only_what_has_changed(tmp_path, monkeypatch):
    def fits(records=RECORDS, most=np.inf, **parameters):
        monkeypatch.setattr(Counted, "fits", 0)
        monkeypatch.setattr(Counted, "most", most)
        recipes = {"bayes": Counted(**parameters)}
        found = compare_recipes(records, recipes, label="y", id="id", folder=tmp_path / "kept")
        return Counted.fits, found.rows

    with pytest.raises(KeyboardInterrupt):
        fits(most=6)
    count, rows = fits()
    assert count in (9, 10)  # the secret folds decide whether it needs the fit on changed labels
    assert fits() == (0, rows)
    next((tmp_path / "kept").glob("*.npz")).write_bytes(b"PK\x03\x04damaged")
    assert fits() == (1, rows)
    assert fits(var_smoothing=1e-3)[0] >= 15
    assert fits(RECORDS.assign(a=RECORDS.a.where(RECORDS.id > 0, 9)))[0] >= 15


def test_a_function_that_has_changed_under_its_name_is_not_resumed(tmp_path):
    for name, status in (("linear", "within budget"), ("tree", "over budget")):
        recipes = {"same": function_of(RECIPES[name])}
        assert (
            compare_recipes(RECORDS, recipes, **KEYED, folder=tmp_path).rows[0]["status"] == status
        )


def test_it_keeps_out_of_a_folder_with_other_files(tmp_path):
    (tmp_path / "run.json").touch()
    with pytest.raises(InputError, match="not a comparison's folder"):
        compare_recipes(RECORDS, RECIPES, **KEYED, folder=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["run.json"]


@pytest.mark.parametrize(
    ("recipes", "options", "cause"),
    [
        ({}, {}, "must be a dictionary"),
        ({1: GaussianNB()}, {}, "must be text"),
        (RECIPES, {"scoring": "acuracy"}, "Did you mean 'accuracy'"),
    ],
)
def test_bad_input_is_refused(recipes, options, cause):
    with pytest.raises(InputError, match=cause):
        compare_recipes(RECORDS, recipes, **KEYED, **options)


def test_the_page_has_the_chart_and_names_stay_text(tmp_path):
    name = "<script> $\\frac$ 名"
    compare_recipes(RECORDS, {name: GaussianNB()}, **KEYED, report=tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "&lt;script&gt; $\\frac$ 名" in page
    assert "<script>" not in page
    assert 'src="data:image/png;base64,iVBOR' in page


def test_a_change_to_any_of_the_users_modules_is_not_resumed(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "own_depth.py").write_text("def depth(): return 1")
    (tmp_path / "own_fit.py").write_text(
        "from sklearn.tree import DecisionTreeClassifier as Tree\nfrom own_depth import depth\n"
        f"def fit(part, seed): return Tree(max_depth=depth()).fit(part[{FEATURES}], part.y)"
    )

    def best():
        for name in ("own_depth", "own_fit"):
            importlib.reload(importlib.import_module(name))
        recipes = {"wrapped": partial(sys.modules["own_fit"].fit, seed=1)}
        return compare_recipes(RECORDS, recipes, **KEYED, folder=tmp_path / "kept").best

    assert best() == "wrapped"
    (tmp_path / "own_depth.py").write_text("def depth(): return None")
    assert best() is None


def test_a_scorer_gets_the_columns_that_the_model_was_fitted_on():
    recipes = {"fewer": lambda part: GaussianNB().fit(part[FEATURES[:1]], part.y)}
    (row,) = compare_recipes(RECORDS, recipes, **KEYED, scoring=get_scorer("accuracy")).rows
    assert row["score"].value == pytest.approx(row["accuracy"].value)
