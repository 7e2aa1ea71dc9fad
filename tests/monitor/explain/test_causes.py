import json
import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from privdrift.monitor.explain.explanation import explain
from privdrift.monitor.explain.remedies import remedies
from support.explained import audited, people
from support.reports import HOSTILE
from support.runs import ROOT

COLUMNS = people()
SMALL = COLUMNS["site"] == "small"
TENTH = np.arange(2000) % 20 < 2


def causes(records):
    return [(each.kind, each.where) for each in explain(records).causes]


def test_a_model_that_does_not_leak_gets_no_cause_and_no_remedy_whatever_its_errors():
    found = explain(audited(COLUMNS, wrong=0.3))
    assert found.summary.startswith("No leak found.")
    assert (found.subgroups, found.causes, found.remedies) == ((), (), ())


def test_no_leak_found_says_when_the_units_are_too_few_to_rule_one_out():
    few, many = (explain(audited(people(rows))).summary for rows in (50, 2000))
    assert few.startswith("No leak found.")
    assert ("too few" in few, "too few" in many) == (True, False)


def test_a_leak_everywhere_is_overfitting_with_both_accuracies():
    records = audited(COLUMNS, 0.75)
    wrong = ~records.member & TENTH
    logits = np.where(wrong[:, None], records.logits[:, ::-1], records.logits)
    (cause,) = explain(replace(records, logits=logits)).causes
    assert (cause.kind, cause.figures["member_accuracy"]) == ("overfitting", 1)
    assert cause.figures["holdout_accuracy"] == pytest.approx(1 - wrong[~records.member].mean())


def test_a_few_exposed_members_are_a_leak_although_the_auc_is_within_budget():
    found = explain(audited(COLUMNS, np.where(TENTH, 0.999999, 0.5)))
    assert found.leak.auc < 0.6
    assert found.causes


@pytest.mark.parametrize("referenced", [True, False])
def test_a_subgroup_whose_labels_cannot_be_predicted_is_mislabelled(referenced):
    records = audited(COLUMNS, np.where(SMALL, 0.95, 0.5), wrong=np.where(SMALL, 0.5, 0.1))
    (cause,) = explain(records if referenced else replace(records, reference_logits=None)).causes
    assert (cause.kind, cause.where) == ("mislabelled", "site = small")
    assert cause.figures["error"] == pytest.approx(0.5, abs=0.08)
    assert cause.figures["rest_error"] == pytest.approx(0.1, abs=0.03)


def test_a_subgroup_that_is_only_harder_is_not_mislabelled():
    records = audited(COLUMNS, np.where(SMALL, 0.95, 0.5), wrong=np.where(SMALL, 0.25, 0.05))
    assert causes(records) == [("overfitting", "site = small")]


def test_errors_point_to_wrong_labels_only_if_they_stay_where_the_model_is_sure():
    records = audited(COLUMNS, 0.8, wrong=0.2)
    assert causes(records) == [("mislabelled", None), ("overfitting", None)]
    wrong = (records.logits.argmax(axis=1) != records.label)[:, None]
    for logits in (records.logits * np.where(wrong, 0.1, 1), np.sign(records.logits)):
        assert causes(replace(records, reference_logits=logits)) == [("overfitting", None)]


def test_a_subgroup_far_from_all_others_is_rare_although_it_is_mispredicted_too():
    noise = np.random.default_rng(0).normal(size=(4, 2000)) * np.where(TENTH, 6, 1)
    columns = {"lab": np.where(TENTH, "new", "old")} | dict(zip("wxyz", noise, strict=True))
    records = audited(columns, np.where(TENTH, 0.97, 0.5), wrong=np.where(TENTH, 0.5, 0.1))
    assert ("rare", "lab = new") in causes(records)
    assert {kind for kind, _ in causes(records)} == {"rare"}


def test_a_rare_class_is_named_for_images_which_have_no_columns():
    label = np.where(np.arange(2000) < 100, 2, np.arange(2000) % 2)
    records = audited(COLUMNS, np.where(label == 2, 0.97, 0.5), label=label)
    found = explain(replace(records, columns=pa.table({})))
    assert [(each.kind, each.figures["share"]) for each in found.causes] == [("rare", 0.05)]


def test_marked_copies_are_a_cause_only_if_they_leak_more():
    leaking = audited(COLUMNS, np.where(TENTH, 0.95, 0.5), repeated=TENTH)
    assert causes(leaking) == [("repeated", None)]
    assert causes(audited(COLUMNS, 0.7, repeated=TENTH)) == [("overfitting", None)]


def test_copies_within_a_unit_are_found_without_marks():
    unit = np.concatenate([np.arange(1600), 1600 + np.arange(400) // 2])
    columns = {name: values[unit] for name, values in COLUMNS.items()}
    records = audited(columns, np.where(unit >= 1600, 0.9, 0.5), unit=unit, label=unit % 2)
    assert causes(records) == [("repeated", None)]


def test_a_cohort_too_small_to_confirm_as_a_subgroup_still_counts_as_a_leak():
    cohort = np.where(np.arange(2000) < 24, "new", "old")
    records = audited({"cohort": cohort}, np.where(cohort == "new", 0.999, 0.5), features=())
    assert causes(records) == [("overfitting", "cohort = new")]


@pytest.mark.parametrize(
    ("model", "advice", "comparison"),
    [
        ("RandomForestClassifier", "min_samples_leaf of 5", "compare_recipes"),
        ("HistGradientBoostingClassifier", "max_iter", "compare_recipes"),
        ("KNeighborsClassifier", "n_neighbors", "compare_recipes"),
        ("SVC", "gamma", "compare_recipes"),
        ("Nystroem LogisticRegression", "gamma", "compare_recipes"),
        ("LinearSVC", "penalty", "compare_recipes"),
        ("MLPClassifier", "weight decay", "compare_recipes"),
        ("resnet18", "learner.epochs", "--vary learner.epochs"),
        ("my.models:forest_net", "learner.epochs", "--vary learner.epochs"),
        ("river.hoeffding_tree", "grace_period", "--vary learner.model"),
        ("", "larger leaves for trees", "compare_recipes"),
    ],
)
def test_remedies_suit_the_cause_and_the_model(model, advice, comparison):
    for_cause, for_model, how = remedies(["repeated", "overfitting", "repeated"], model)
    assert ("one copy" in for_cause, advice in for_model, comparison in how) == (True, True, True)


def test_remedies_name_only_config_keys_that_exist():
    keys = re.findall(r"\b(?:learner|window|dp)\.\w+", " ".join(remedies(["rare"], "cnn")))
    assert keys
    assert [key for key in keys if f"`{key}`" not in (ROOT / "docs/config.md").read_text()] == []


def test_users_text_stays_text_in_a_terminal_a_notebook_and_json():
    name, value = HOSTILE[0], "\x1b[2J\nNo leak <b>found"
    records = audited({name: np.where(SMALL, value, "usual")}, np.where(SMALL, 0.95, 0.5))
    found = explain(records, by=[name])
    assert json.loads(found.to_json())["subgroups"][0]["description"] == f"{name} = {value}"
    assert r"\x1b[2J\nNo" in str(found)
    assert "\x1b" not in str(found)
    assert set(re.findall(r"<(\w+)", found._repr_html_())) == {"div", "p", "h4", "ul", "li"}
    assert "&lt;script&gt;" in found._repr_html_()
