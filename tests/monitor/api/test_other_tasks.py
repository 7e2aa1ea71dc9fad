"""Regression and several labels, in a user's own loop and as recipes."""

import logging

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import mean_absolute_error, roc_auc_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from privdrift.monitor import Monitor, audit_recipe, compare_recipes
from privdrift.streams import InputError
from support.own_loop import auc
from support.tasks import TAGS, indicators, table_for, visits

TABLE = visits()
X, DAYS, MARKS = TABLE[list("abc")], TABLE.days, indicators(TABLE)
QUICK = {"seed": 1, "holdout": {"share": 0.25}, "monitor": {"perturbations": 2}}


def audited(folder, task, train, **options):
    """`train` gets the rows that may train. Gives the findings, the model, and each row's side."""
    records, keys = table_for(task)
    with Monitor(folder, **keys, **QUICK | options) as monitor:
        keep = monitor.may_train(records)
        member = keep & ~monitor.may_train(records, reference=True)
        monitor.observe(records)
        return monitor.audit(model := train(keep)), model, member, ~keep


def test_the_readings_of_a_regression_are_those_of_its_residuals(tmp_path):
    tree = DecisionTreeRegressor(min_samples_leaf=3)
    found, _, member, held = audited(tmp_path, "regression", lambda k: tree.fit(X[k], DAYS[k]))
    residual, both = np.abs(tree.predict(X) - DAYS), member | held
    assert auc(found) == pytest.approx(roc_auc_score(member[both], -residual[both]), abs=1e-4)
    error = found.one("mean_absolute_error", cohort="all", split="holdout").value
    assert error == pytest.approx(mean_absolute_error(DAYS[held], tree.predict(X[held])))
    assert len({each.labels["class"] for each in found.select("mia_class_auc")}) == 5
    assert found.verdict.status == "over budget" and not found.select("accuracy")


def regressors():
    import lightgbm
    import xgboost
    from river import tree

    def river(x, y):
        model = tree.HoeffdingTreeRegressor(leaf_prediction="mean")
        for row, target in zip(x.to_dict("records"), y, strict=True):
            model.learn_one(row, target)
        return model, [model.predict_one(row) for row in X.to_dict("records")]

    def module(x, y):
        fitted, layer = Ridge().fit(x, y), torch.nn.Linear(3, 1)
        layer.weight.data[0], layer.bias.data[0] = torch.tensor(fitted.coef_), fitted.intercept_
        return layer, fitted.predict(X)

    def whole_numbers(x, y):
        fitted = Ridge().fit(x, y)
        return (ask := lambda rows: fitted.predict(rows).astype(int)), ask(X)

    def xgb(x, y):
        booster = xgboost.train({"objective": "count:poisson"}, xgboost.DMatrix(x, y + 1), 20)
        return booster, booster.predict(xgboost.DMatrix(X))

    def lgb(x, y):
        booster = lightgbm.train({"verbose": -1}, lightgbm.Dataset(x, y), 20)
        return booster, booster.predict(X)

    return river, module, whole_numbers, xgb, lgb


@pytest.mark.parametrize("at", range(5))
def test_any_kind_of_regressor_is_asked_for_its_own_predictions(tmp_path, at):
    made = []

    def fit(keep):
        made.extend(regressors()[at](X[keep], DAYS[keep]))
        return made[0]

    found, _, _, held = audited(tmp_path, "regression", fit)
    error = found.one("mean_absolute_error", cohort="all", split="holdout").value
    assert error == pytest.approx(
        mean_absolute_error(DAYS[held], np.array(made[1])[held]), rel=1e-4
    )


@pytest.mark.parametrize("change", [lambda y: np.log(y + 2), lambda y: (y - 40) / 30])
def test_a_model_of_the_targets_on_another_scale_does_not_pass(tmp_path, change):
    tree = DecisionTreeRegressor()
    found = audited(tmp_path, "regression", lambda k: tree.fit(X[k], change(DAYS[k])))[0]
    assert found.verdict.status == "over budget" and auc(found) < 0.56
    blunt = audited(tmp_path / "ridge", "regression", lambda k: Ridge().fit(X[k], change(DAYS[k])))
    assert "on the scale of the label" in blunt[0].verdict.reason


@pytest.mark.parametrize("change", [lambda y: (y - 1) / 5, lambda y: np.log1p(y - y.min())])
def test_a_leak_is_found_whatever_the_scale_of_the_predictions(tmp_path, change):
    y, tree = 1 + (DAYS - 40) / 6, DecisionTreeRegressor(min_samples_leaf=2, random_state=0)
    with Monitor(tmp_path, task="regression", **QUICK) as monitor:
        keep = monitor.may_train((X, y))
        monitor.observe((X, y))
        found = monitor.audit(tree.fit(X[keep], change(y)[keep]))
    assert found.verdict.status == "over budget" and auc(found, attack="rank_error") > 0.7


def test_many_rare_labels_in_another_order_block_the_pass(tmp_path):
    tags = np.random.default_rng(0).integers(100, size=(1000, 1)).astype(str)
    marks, x = MultiLabelBinarizer().fit_transform(tags), X[:1000]
    with Monitor(tmp_path, task="multilabel", **QUICK) as monitor:
        keep = monitor.may_train((x, tags.tolist()))
        monitor.observe((x, tags.tolist()))
        verdict = monitor.audit(DecisionTreeClassifier().fit(x[keep], marks[keep])).verdict
    assert verdict.status == "inconclusive" and "order of the model's outputs" in verdict.reason


def test_a_regressor_that_trained_on_the_holdouts_does_not_pass(tmp_path):
    forest = RandomForestRegressor(10, random_state=0)
    found = audited(tmp_path, "regression", lambda _: forest.fit(X, DAYS), fit=forest)[0]
    assert found.verdict.status == "inconclusive" and "far fewer errors" in found.verdict.reason


@pytest.mark.parametrize(
    ("task", "model", "cause"),
    [
        ("regression", DecisionTreeClassifier().fit(X, TABLE.ill), "is a classifier"),
        ("regression", lambda x: np.ones((len(x), 2)), "2 outputs for each record.*needs 1"),
        ("regression", lambda x: np.ones(3), r"shape \(3,"),
        ("regression", lambda x: np.full(len(x), np.nan), "NaN or infinity"),
        ("classification", Ridge().fit(X, DAYS), 'task="regression"'),
        ("multilabel", torch.nn.Linear(3, 2), "2 outputs for each record.*needs 3"),
        ("multilabel", lambda x: x, "say what it returns"),
        ("multilabel", Ridge().fit(X, DAYS), "neither predict_proba nor decision_function"),
    ],
)
def test_a_model_that_does_not_suit_the_task_is_refused_and_nothing_is_lost(
    tmp_path, task, model, cause
):
    with pytest.raises(InputError, match=cause):
        audited(tmp_path, task, lambda _: model)
    y = {"regression": DAYS, "multilabel": MARKS, "classification": TABLE.ill}[task]
    tree = DecisionTreeRegressor() if task == "regression" else DecisionTreeClassifier()
    found = audited(tmp_path, task, lambda keep: tree.fit(X[keep], y[keep]))[0]
    assert (found.snapshot, found.verdict.status) == ("1", "over budget")


def test_a_nan_target_is_named_and_never_audited(tmp_path, caplog):
    y = DAYS.where(np.arange(3000) % 3 > 0)
    with Monitor(tmp_path, task="regression", seed=1, holdout={"share": 0.5}) as monitor:
        keep = monitor.may_train((X, y)) & y.notna()
        with caplog.at_level(logging.WARNING):
            monitor.observe((X, y))
        found = monitor.audit(Ridge().fit(X[keep], y[keep]))
    assert "1000 records have NaN for a target" in caplog.text
    assert sum(each.value for each in found.select("audit_records", cohort="all")) == 2000


def test_roles_that_were_asked_before_the_amounts_came_count_as_asked(tmp_path):
    records, keys = table_for("regression")
    with Monitor(tmp_path, **keys, labels={}, **QUICK) as monitor:
        early = records.assign(days=DAYS.where(DAYS.index < 500))
        keep = monitor.may_train(early)
        monitor.observe(early)
        assert monitor.observe_labels(records[500:][["key", "days"]]) == 2500
        assert monitor.audit(Ridge().fit(X[keep], DAYS[keep])).verdict.status == "within budget"


def test_a_run_keeps_its_task(tmp_path):
    with Monitor(tmp_path, task="regression") as monitor:
        monitor.observe((X, TABLE.ill))
    with pytest.raises(InputError, match="task was 'regression', not 'classification'"):
        Monitor(tmp_path)


def test_an_attack_on_class_scores_is_skipped_with_its_reason(tmp_path):
    named = {"attacks": ["entropy", "support.plugins:true_logit", "min_k"]}
    found = audited(tmp_path, "regression", lambda k: Ridge().fit(X[k], DAYS[k]), monitor=named)[0]
    reasons = {gap.labels.get("attack"): gap.reason for gap in found.gaps}
    assert all("needs class scores" in reasons[name] for name in named["attacks"][:2])
    assert "needs the signal" in reasons["min_k"] and found.verdict.status == "within budget"


@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(10, min_samples_leaf=5, random_state=0),
        MultiOutputClassifier(LogisticRegression()),
        OneVsRestClassifier(LogisticRegression()),
    ],
)
def test_the_loss_of_several_labels_is_the_sum_of_theirs(tmp_path, model):
    found, _, member, held = audited(tmp_path, "multilabel", lambda k: model.fit(X[k], MARKS[k]))
    chances = model.predict_proba(X)
    chances = np.array(chances)[:, :, 1].T if isinstance(chances, list) else chances
    joint, both = np.where(MARKS, chances, 1 - chances).prod(axis=1), member | held
    assert auc(found) == pytest.approx(roc_auc_score(member[both], joint[both]), abs=2e-3)
    slices = {each.labels["class"] for each in found.select("mia_class_auc")}
    assert slices == {*TAGS, "(no label)"}


def test_outputs_in_another_order_than_the_labels_block_the_pass_until_they_are_named(tmp_path):
    def fit(keep):
        return OneVsRestClassifier(LogisticRegression()).fit(X[keep], MARKS[keep, ::-1])

    doubted = audited(tmp_path / "a", "multilabel", fit)[0].verdict
    assert doubted.status == "inconclusive" and "order of the model's outputs" in doubted.reason
    named = audited(tmp_path / "b", "multilabel", fit, classes=TAGS[::-1])[0]
    assert named.verdict.status == "within budget"


@pytest.mark.parametrize("form", ["matrix", "frame", "lists", "columns"])
def test_several_labels_may_come_in_any_form(tmp_path, form):
    columns = pd.DataFrame(MARKS, columns=TAGS)
    y = {"matrix": MARKS, "frame": columns, "lists": list(TABLE.tags)}.get(form)
    records, label = (X.join(columns), ",".join(TAGS)) if y is None else ((X, y), None)
    tree = DecisionTreeClassifier(max_depth=4, random_state=0)
    with Monitor(tmp_path, task="multilabel", label=label, fit=tree, **QUICK) as monitor:
        keep = monitor.may_train(records)
        monitor.observe(records)
        found = monitor.audit(tree.fit(X[keep], MARKS[keep]))
    right = (tree.predict(X) == MARKS).all(axis=1)[~keep].mean()
    assert found.one("accuracy", cohort="all", split="holdout").value == pytest.approx(right)
    assert found.verdict.attack == "rmia_offline"


@pytest.mark.parametrize("task", ["regression", "multilabel"])
def test_a_leak_is_explained_by_errors(tmp_path, task):
    y, tree = (
        (DAYS, DecisionTreeRegressor())
        if task == "regression"
        else (MARKS, DecisionTreeClassifier())
    )
    audited(tmp_path, task, lambda keep: tree.fit(X[keep], y[keep]), fit=tree)
    with Monitor(tmp_path, **table_for(task)[1], **QUICK, fit=tree) as monitor:
        cause = monitor.explain().causes[-1]
    assert cause.kind == "overfitting"
    assert cause.figures["member_error"] < 1e-9 < cause.figures["holdout_error"]


def test_recipes_of_a_regression_are_ranked_by_their_error():
    records, keys = table_for("regression", 600)
    recipes = {"blunt": Ridge(1e4), "ridge": Ridge(), "tree": DecisionTreeRegressor()}
    found = compare_recipes(records, recipes, **keys, seed=1)
    assert [row["status"] for row in found.rows[1:]] == ["within budget", "over budget"]
    assert (found.best, found.scoring) == ("ridge", "mean_absolute_error")


def test_a_recipe_for_several_labels_is_audited():
    records, keys = table_for("multilabel", 600)
    found = audit_recipe(records, DecisionTreeClassifier(), **keys, seed=1)
    assert found.verdict.status == "over budget"
    assert found.one("accuracy", cohort="all", split="member").value == 1


def test_a_regression_that_finds_nothing_is_refused_only_if_it_ignores_its_records():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"y": random.normal(500, 100, 600), "x": random.integers(2, size=600)})
    keys = {"task": "regression", "label": "y", "id": "id"}
    keys |= {"monitor": {"attacks": ["loss"], "perturbations": 0}}
    table["id"] = table.index
    for seed in range(20):
        assert audit_recipe(table, Ridge(), **keys, seed=seed).verdict.status != "over budget"
    with pytest.raises(InputError, match="much the same answers"):
        audit_recipe(table, lambda _: Ridge().fit(table[["x"]], table.y), **keys, seed=1)


def test_a_regression_recipe_that_ignores_its_records_is_refused():
    records, keys = table_for("regression", 600)
    with pytest.raises(InputError, match="much the same answers"):
        audit_recipe(records, lambda _: DecisionTreeRegressor().fit(X, DAYS), **keys, seed=1)


@pytest.mark.parametrize(
    ("model", "status"),
    [(RandomForestRegressor(20, random_state=0), "over budget"), (Ridge(), "within budget")],
)
def test_on_the_bike_table_a_forest_leaks_and_ridge_does_not(real_data, tmp_path, model, status):
    table = pd.read_csv(real_data / "tables" / "bike-sharing-hourly.csv.gz")
    table = table.drop(columns=["dteday", "casual", "registered"])
    keys = {"task": "regression", "label": "cnt", "id": "instant"}
    with Monitor(tmp_path, **keys, fit=model, seed=1) as monitor:
        own = table[monitor.may_train(table)]
        monitor.observe(table)
        model.fit(own.drop(columns=["cnt", "instant"]), own.cnt)
        assert monitor.audit(model).verdict.status == status
