import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score

from privdrift.monitor.explain.contrast import Contrasts, _weighted_auc
from privdrift.monitor.explain.explanation import explain
from support.explained import audited, people


def named(records):
    return [each.description for each in explain(records).subgroups]


def test_two_conditions_are_named_with_the_auc_and_share_that_were_planted():
    columns = people(4000)
    planted = (columns["site"] == "small") & (columns["age"] > 60)
    (found,) = explain(audited(columns, np.where(planted, 0.97, 0.55))).subgroups
    words, _, age = found.description.rpartition(" ")
    assert (words, int(age)) == ("site = small and age >", pytest.approx(60, abs=2))
    assert found.share == np.mean((columns["site"] == "small") & (columns["age"] > int(age)))
    assert found.leak.low < 0.97 < found.leak.high
    assert found.rest.low < 0.55 < found.rest.high


def test_the_auc_of_a_subgroup_is_that_of_the_half_that_did_not_find_it():
    columns = people()
    small = columns["site"] == "small"
    records = audited(columns, np.where(small, 0.9, 0.5), reference_logits=None)
    (found,) = explain(records).subgroups
    halves = (small & (Contrasts(records).units % 2 == half) for half in (0, 1))
    aucs = [roc_auc_score(records.member[rows], records.scores["loss"][rows]) for rows in halves]
    assert min(abs(found.leak.auc - auc) for auc in aucs) < 1e-12


def test_two_separate_leaks_are_both_named():
    columns = people(4000)
    planted = (columns["site"] == "small") | (columns["dose"] > 1)
    found = explain(audited(columns, np.where(planted, 0.95, 0.5))).subgroups
    assert {each.columns for each in found} == {("site",), ("dose",)}


DAYS = np.datetime64("2025-01-01") + np.arange(2000) * 365 // 2000
TENTH = np.arange(2000) >= 1830
DECEMBER = r"c > 2025-(11-2[6-9]|11-30|12-0[1-4])"
"""The tenth begins on 30 November, and cuts are a week apart."""


@pytest.mark.parametrize(
    ("column", "words"),
    [
        (np.where(TENTH, np.nan, np.arange(2000.0) % 97), "c is missing"),
        (pa.array(np.where(np.arange(2000) % 2, "a", "b"), mask=TENTH), "c is missing"),
        (np.where(TENTH, np.arange(2000), np.arange(2000) % 3).astype(str), "c has a rare value"),
        (pa.array(np.where(TENTH, "x", "y")).dictionary_encode(), "c = x"),
        (TENTH, "c = true"),
        (np.where(TENTH, 0, 1), "c = 0"),
        (np.where(TENTH, 4, np.arange(2000) % 3 * 3), "c = 4"),
        (DAYS, DECEMBER),
        (DAYS.astype(str), DECEMBER),
        (pa.array(DAYS.astype("datetime64[ms]"), pa.timestamp("ms", "UTC")), DECEMBER),
    ],
)
def test_each_kind_of_column_can_describe_a_subgroup(column, words):
    (found,) = named(audited({"c": column}, np.where(TENTH, 0.999, 0.5)))
    assert re.fullmatch(words, found)


def test_a_subgroup_is_found_among_hundreds_of_columns():
    noise = np.random.default_rng(0).normal(size=(300, 2000))
    columns = people() | {f"x{at}": values for at, values in enumerate(noise)}
    planted = np.where(columns["site"] == "small", 0.95, 0.5)
    assert named(audited(columns, planted)) == ["site = small"]


@pytest.mark.parametrize("auc", [0.5, 0.8])
def test_a_model_that_leaks_evenly_has_no_subgroup(auc):
    found = [named(audited(people(600, seed), auc, seed=seed, wrong=0.2)) for seed in range(20)]
    assert sum(map(bool, found)) <= 1


def test_a_column_that_only_stands_for_a_leaking_label_is_no_subgroup():
    columns, random = people(4000), np.random.default_rng(0)
    label = (random.random(4000) < np.where(columns["site"] == "small", 0.9, 0.1)).astype(int)
    found = explain(audited(columns, np.where(label, 0.95, 0.55), label=label), by=["site"])
    assert found.slices[-1].leak.auc > found.slices[0].leak.auc + 0.2
    assert found.subgroups == ()
    assert found.labels[0].description == "label = class 1"


def test_scores_that_are_only_more_spread_out_in_a_subgroup_do_not_make_it_leak_more():
    columns = people(4000)
    records, scale = audited(columns, 0.75), np.where(columns["site"] == "small", 5, 1)
    assert named(replace(records, scores={"loss": records.scores["loss"] * scale})) == []


def test_the_many_records_of_a_few_units_are_not_taken_for_many_units():
    unit = np.concatenate([np.arange(1000), 1000 + np.arange(1000) % 10])
    columns = {"ward": np.where(unit >= 1000, "isolation", np.where(unit % 2, "a", "b"))}
    found = explain(audited(columns, np.where(unit >= 1000, 0.999, 0.5), unit=unit), by=["ward"])
    assert "isolation" not in found.to_json()


def test_a_subgroup_of_records_is_found_where_each_unit_has_many():
    columns, unit = people(8000), np.arange(8000) // 10
    records = audited(columns, np.where(columns["site"] == "small", 0.95, 0.5), unit=unit)
    assert named(records) == ["site = small"]


def test_the_weighted_auc_is_that_of_scikit_learn():
    random = np.random.default_rng(0)
    member, weights = random.random(300) < 0.4, random.random(300)
    scores = random.integers(6, size=300) + member
    expected = roc_auc_score(member, scores, sample_weight=weights)
    assert _weighted_auc(scores, member, weights)[0] == pytest.approx(expected)


@pytest.mark.parametrize("auc", [0.5, 0.9])
def test_the_excess_of_a_random_subgroup_is_a_standard_normal_variable(auc):
    contrasts, random = Contrasts(audited(people(3000), auc)), np.random.default_rng(0)
    groups = random.random((400, 3000)) < 0.05
    excess = np.array([contrasts.excess(rows, ~rows, "loss") for rows in groups])
    assert abs(excess.mean()) < 0.2
    assert 0.85 < excess.std() < 1.15


def test_the_one_person_with_many_records_in_a_column_of_names_is_named_only_on_request():
    names = np.array(["Frequent Caller"] * 300 + [f"caller {n}" for n in range(1700)])
    records = audited(people() | {"name": names}, np.where(names == names[0], 0.99, 0.5))
    for features in (None, list(people())):
        assert "Frequent" not in str(explain(replace(records, features=features)))
    assert "Frequent" in str(explain(records, by=["name"]))


def test_no_subgroup_is_named_for_a_hair_more_where_everything_leaks():
    columns = people(4000)
    assert named(audited(columns, np.where(columns["site"] == "small", 0.999, 0.97))) == []
