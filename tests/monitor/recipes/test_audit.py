from collections import Counter
from copy import deepcopy

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, roc_auc_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer
from sklearn.tree import DecisionTreeClassifier

from privdrift.monitor import Findings, Monitor, audit_recipe
from privdrift.streams import InputError
from support.recipes import FEATURES, KEYED, function_of, noisy

RECORDS = noisy()
TREE = DecisionTreeClassifier(random_state=0)


def status(fit, records=RECORDS, **options):
    return audit_recipe(records, fit, **KEYED | options).verdict.status


def test_a_tree_is_over_budget_and_a_linear_model_within_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    leaky, harmless = (audit_recipe(RECORDS, fit, **KEYED) for fit in (TREE, LogisticRegression()))
    assert type(leaky) is Findings
    assert (leaky.verdict.status, leaky.alerts[0].kind) == ("over budget", "mia_budget")
    assert (harmless.verdict.status, harmless.verdict.weak) == ("within budget", False)
    assert "not one set of weights" in harmless.verdict.reason
    assert not hasattr(TREE, "classes_")
    assert not list(tmp_path.iterdir())


def test_every_unit_is_a_member_once_and_a_holdout_once_with_all_its_records():
    calls, records = [], RECORDS.assign(person=RECORDS.id // 3)
    audit_recipe(records, function_of(TREE, calls), label="y", id="id", group="person")
    lacking = [set(records.person) - set(call.person) for call in calls]
    assert sorted(map(len, lacking)) == [20] * 10 + [40] * 5
    assert set(Counter(unit for units in lacking for unit in units).values()) == {2}
    assert all((call.person.value_counts() == 3).all() for call in calls)


def test_readings_are_those_that_scikit_learn_gets_from_the_same_models():
    calls, estimator = [], DecisionTreeClassifier(min_samples_leaf=8, random_state=0)
    findings = audit_recipe(RECORDS, function_of(estimator, calls), **KEYED)
    aucs, right = [], []
    for reference, *models in zip(*[iter(calls)] * 3, strict=True):
        pair = RECORDS[~RECORDS.id.isin(reference.id)]
        for trained in models:
            model, member = function_of(estimator)(trained), pair.id.isin(trained.id)
            chances = model.predict_proba(pair[FEATURES])[np.arange(len(pair)), pair.y]
            aucs.append(roc_auc_score(member, chances.round(12)))
            right.append(accuracy_score(pair.y[~member], model.predict(pair[FEATURES][~member])))
    assert findings.one("mia_auc", attack="loss").value == pytest.approx(np.mean(aucs))
    assert findings.one("accuracy", split="holdout").value == pytest.approx(np.mean(right))


def test_the_seed_alone_decides_the_folds_whatever_the_form_and_the_order():
    def auc(records, fit=None, **options):
        findings = audit_recipe(records, fit or GaussianNB(), **KEYED | options)
        return findings.one("mia_auc", attack="loss_difference").value

    expected = pytest.approx(auc(RECORDS))
    assert auc(RECORDS[::-1]) == expected
    assert auc(pl.from_pandas(RECORDS)) == expected
    assert auc(RECORDS, function_of(GaussianNB())) == expected
    assert auc(RECORDS, seed=2) != expected


def test_a_small_attribute_that_is_memorised_blocks_the_pass():
    records = noisy(2000).assign(site=lambda table: np.where(table.id < 120, "small", "large"))
    records.loc[:119, "y"] = np.random.default_rng(0).integers(2, size=120)
    records.loc[:119, "b"] += 100

    def fit(rows):
        small = rows[rows.site == "small"]
        models = function_of(TREE)(small), function_of(GaussianNB())(rows[rows.site == "large"])

        def chances(x):
            own, usual = (model.predict_proba(x[FEATURES]) for model in models)
            return np.where((x.b > 50).to_numpy()[:, None], own, usual)

        return chances

    options = KEYED | {"features": FEATURES, "outputs": "probabilities"}
    findings = audit_recipe(records, fit, **options, monitor={"attributes": ["site"]})
    assert findings.verdict.status != "within budget"
    assert "site=small" in findings.verdict.reason
    assert findings.one("mia_auc", attack="loss").high < 0.6


def test_the_budget_is_the_users():
    assert status(TREE, alerts={"budget": 0.9, "exposure": 0.9}) == "within budget"


def test_a_small_tables_pass_names_the_attacks_that_it_does_not_bound_unless_they_are_asked_for():
    fit = make_pipeline(SplineTransformer(), LogisticRegression())
    options = KEYED | {"alerts": {"budget": 0.57}}
    findings = audit_recipe(RECORDS, fit, **options)
    auc = findings.one("mia_auc", attack="loss_difference")
    assert auc.low < 0.57 < auc.high
    assert findings.verdict.status == "within budget"
    assert "does not bound an attacker who subtracts" in findings.verdict.reason
    assert status(fit, **options, monitor={"attacks": ["loss_difference"]}) == "inconclusive"


def test_those_attacks_still_block_a_small_table_when_they_read_well_over():
    fit = make_pipeline(SplineTransformer(20), LogisticRegression(C=3))
    findings = audit_recipe(RECORDS, fit, **KEYED)
    assert findings.one("mia_auc", attack="rmia_offline").high < 0.6
    assert findings.verdict.status == "inconclusive"


def test_one_leaky_model_among_harmless_ones_is_named():
    calls = []

    def fit(records):
        calls.append(None)
        return function_of(TREE if len(calls) == 5 else GaussianNB())(records)

    records = noisy(4000).assign(y=np.random.default_rng(0).integers(2, size=4000))
    verdict = audit_recipe(records, fit, **KEYED, alerts={"exposure": 0.9}).verdict
    assert verdict.status == "inconclusive"
    assert "the fit without fold 3 is" in verdict.reason


@pytest.mark.parametrize("label", [2, -1])
def test_a_class_that_a_fold_lacks_is_no_error(label):
    records = RECORDS.assign(y=np.where(RECORDS.id == 7, label, RECORDS.y))
    assert status(GaussianNB(), records) == "within budget"


def test_records_without_a_label_are_left_out_and_counted():
    calls, records = [], RECORDS.assign(y=RECORDS.y.where(RECORDS.id >= 50))
    findings = audit_recipe(records, function_of(TREE, calls), **KEYED)
    assert findings.one("audit_records", role="member").value == 550
    assert any(warning.startswith("50 records were left out") for warning in findings.warnings)
    assert not any(call.y.isna().any() for call in calls)


def test_copies_under_other_ids_get_a_warning_and_can_be_kept_together():
    twice = pd.concat([RECORDS, RECORDS.assign(id=RECORDS.id + 1000)])
    assert any("exact copy" in each for each in audit_recipe(twice, TREE, **KEYED).warnings)
    assert status(TREE, twice, holdout={"unit": "content"}) == "over budget"


def test_a_fit_that_fails_is_named_with_its_fold():
    calls = []

    def fit(records):
        calls.append(None)
        return 1 / (len(calls) - 6) and function_of(TREE)(records)

    with pytest.raises(InputError, match="without fold 4, fit failed with ZeroDivisionError"):
        status(fit)
    with pytest.raises(InputError, match="without folds 1 and 2, what fit returned is a NoneType"):
        status(lambda records: None)


def kept_model():
    model = GaussianNB()
    return lambda records: model.partial_fit(records[FEATURES], records.y, classes=[0, 1])


def fitted_model():
    model = function_of(TREE)(RECORDS)
    return lambda records: model


def copy_of_a_fitted_model():
    model = function_of(TREE)(RECORDS)
    return lambda records: deepcopy(model)


def kept_records():
    seen = []
    return lambda records: seen.append(records) or function_of(TREE)(pd.concat(seen))


def other_records():
    forest, seeds = RandomForestClassifier(5, min_samples_leaf=3), iter(range(99))
    return lambda records: function_of(forest.set_params(random_state=next(seeds)))(RECORDS)


@pytest.mark.parametrize(
    "misuse", [kept_model, fitted_model, copy_of_a_fitted_model, kept_records, other_records]
)
def test_a_fit_whose_models_know_the_holdouts_is_refused(misuse):
    with pytest.raises(InputError, match=r"the fit without fold.*falsely safe"):
        status(misuse())


def test_honest_recipes_that_show_no_members_are_not_refused():
    easy = RECORDS.assign(a=RECORDS.y)
    assert status(TREE, easy) == "within budget"
    for strategy in ("uniform", "most_frequent", "prior"):
        assert status(DummyClassifier(strategy=strategy)) == "within budget"


def test_a_fitted_estimator_stands_for_its_recipe():
    assert status(function_of(TREE)(RECORDS)) == "over budget"


@pytest.mark.parametrize(
    ("records", "options", "cause"),
    [
        (RECORDS[:99], {}, "99 units with a label.*at least 100"),
        (RECORDS[:0], {}, "0 units"),
        (RECORDS.assign(g=RECORDS.id % 40), {"group": "g"}, "40 units"),
        (RECORDS.assign(y=1), {}, "has one value"),
        (RECORDS, {"label": "why"}, "no column 'why'"),
        (RECORDS, {"holdout": {"share": 0.2}}, "holdout.share has no effect"),
        (RECORDS, {"alerts": {"budgit": 0.7}}, "Did you mean 'budget'"),
        (RECORDS, {"report": "no/such/folder.html"}, "cannot write the report"),
    ],
)
def test_bad_input_is_refused_before_any_fit(records, options, cause):
    calls = []
    with pytest.raises(InputError, match=cause):
        status(function_of(TREE, calls), records, **options)
    assert not calls


class Listing(joblib.parallel.ThreadingBackend):
    """Like Ray's, it cannot hand over results one at a time."""

    supports_return_generator = False


@pytest.mark.parametrize("backend", [Listing(), pytest.param("loky", marks=pytest.mark.slow)])
def test_another_backend_gives_the_same_readings(backend):
    def values():
        return [reading.value for reading in audit_recipe(RECORDS, TREE, **KEYED).readings]

    with joblib.parallel_config(backend, n_jobs=2):
        spread = values()
    assert spread == values()


def test_names_stay_text_in_the_report_and_in_a_notebook(tmp_path):
    records = RECORDS.assign(y=np.where(RECORDS.y, "<script>", "b"))
    findings = audit_recipe(records, TREE, **KEYED, report=tmp_path / "report.html")
    for page in (findings._repr_html_(), (tmp_path / "report.html").read_text()):
        assert "&lt;script&gt;" in page
        assert "<script>" not in page
        assert f"{findings.one('mia_auc', attack='loss').value:.3f}" in page


@pytest.mark.parametrize("index", [RECORDS.index, RECORDS.id.map("r{}".format)[::-1]])
def test_fit_can_look_things_up_by_the_frames_own_index(index):
    records = RECORDS.set_axis(pd.Index(index, name=None))

    def fit(part):
        return deepcopy(TREE).fit(records.loc[part.index, FEATURES], part.y)

    assert status(fit, records) == "over budget"


def test_a_label_of_a_categorical_type_is_taken_for_classes(tmp_path):
    records = noisy(2100).assign(y=np.arange(2100) // 3 / 7)
    with Monitor(tmp_path, label="y") as monitor:
        with pytest.raises(InputError, match="give the column a categorical type"):
            monitor.observe(records)
        assert monitor.observe(records.astype({"y": "category"})) == 2100
