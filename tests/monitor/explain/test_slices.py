import re
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score

from privdrift.monitor.explain.bins import LEAST_UNITS, bins_of
from privdrift.monitor.explain.explanation import explain
from privdrift.streams.errors import InputError
from support.explained import audited, people


def test_each_category_has_the_auc_of_its_records_under_the_best_attack():
    columns = people(600)
    records = audited(columns, 0.7)
    scores = {"weak": np.full(600, np.nan), "reversed": -records.scores["loss"]} | records.scores
    found = explain(audited(columns, 0.7, scores=scores), by="site").slices
    assert [each.description for each in found] == ["site = large", "site = middle", "site = small"]
    for each in found:
        rows = columns["site"] == each.description.split()[-1]
        expected = roc_auc_score(records.member[rows], scores["loss"][rows])
        assert (each.leak.attack, each.leak.auc) == ("loss", pytest.approx(expected))


def test_a_unit_counts_once_with_the_mean_of_its_scores():
    records = audited(people(600), 0.6, unit=np.arange(600) // 3)
    leak, means = explain(records).leak, records.scores["loss"].reshape(-1, 3).mean(axis=1)
    assert leak.auc == pytest.approx(roc_auc_score(records.member[::3], means))
    assert leak.members + leak.holdouts == 200


def test_numbers_are_sliced_into_fifths_at_round_values():
    found = explain(audited({"pay": np.linspace(1.234, 1000.987, 1000)}), by=["pay"]).slices
    assert [each.description for each in found] == [
        "pay <= 200",
        "200 < pay <= 400",
        "400 < pay <= 600",
        "600 < pay <= 800",
        "pay > 800",
    ]


def test_numbers_that_stand_for_categories_are_sliced_one_by_one():
    found = explain(audited({"ward": np.arange(900) % 9}), by=["ward"]).slices
    assert [each.description for each in found] == [f"ward = {number}" for number in range(9)]


def test_an_unknown_column_is_refused_with_the_nearest_name():
    with pytest.raises(InputError, match=r"no column 'sight'.*Did you mean 'site'"):
        explain(audited(people(100)), by=["sight"])


def test_no_id_or_free_text_appears_even_when_it_is_asked_for():
    columns = {"mail": [f"person{row}@example.org" for row in range(600)]}
    found = explain(audited(columns, 0.9), by=["mail"])
    assert found.slices == ()
    assert "mail has no slices" in str(found)
    assert not re.search(r"person\d|record-\d", found.to_json())


def test_ids_on_request_are_those_of_the_members_that_score_highest():
    columns = people()
    small = columns["site"] == "small"
    records = audited(columns, np.where(small, 0.95, 0.5))
    scores = np.where(small & records.member, records.scores["loss"], -np.inf)
    found = explain(records, ids=True)
    assert found.subgroups[0].ids == tuple(records.ids[np.argsort(-scores)[:20]])
    assert found.subgroups[0].ids[0] in str(found)
    assert "record-" not in explain(records).to_json()


ODD = {
    "skewed": np.random.default_rng(0).lognormal(0, 9, 300),
    "extreme": np.resize([-np.inf, -1.7e308, -1e-320, 0, 5e-324, 1.7e308, np.inf, np.nan], 300),
    "tiny": np.arange(300) * 5e-324,
    "close": 1 + np.arange(300) * 2e-16,
    "huge": np.arange(300, dtype=np.uint64) + np.uint64(2**63),
    "half": np.arange(300).astype(np.float16),
    "few known": np.where(np.arange(300) < 5, np.arange(300), np.nan),
    "one outlier": np.where(np.arange(300) == 7, 123456.789, 0),
    "money": [Decimal(number) / 100 for number in range(300)],
    "constant": np.ones(300),
    "null": pa.nulls(300),
    "no text": pa.nulls(300, pa.string()),
    "list": [[number] for number in range(300)],
    "structure": [{"a": number} for number in range(300)],
    "bytes": [bytes([255, number % 3]) for number in range(300)],
    "duration": np.arange(300).astype("timedelta64[s]"),
    "ancient": np.datetime64("0001-01-01") + np.arange(300) * 12000,
    "no dates": pa.nulls(300, pa.date32()),
}


@pytest.mark.parametrize("name", ODD)
def test_every_bin_of_any_column_holds_enough_units(name):
    units = np.arange(300) // 2
    bins = bins_of(name, pa.table({name: ODD[name]})[name], units, 50)
    assert all(len(set(units[bins.codes == at])) >= LEAST_UNITS for at in range(len(bins)))
    assert len({bins.describe(at, at) for at in range(len(bins))}) == len(bins)
    assert "123456" not in repr(bins.cuts + bins.only)


@pytest.mark.filterwarnings("error")
def test_odd_columns_and_infinite_scores_are_explained_without_a_warning():
    records = audited(ODD, 0.9, unit=np.arange(300) // 2)
    records.scores["loss"][:20] = np.where(records.member[:20], np.inf, -np.inf)
    records.logits[:10, 0], records.logits[10:12] = -np.inf, np.nan
    assert "NaN" not in explain(records, by=list(ODD), ids=True).to_json()


@pytest.mark.parametrize("rows", [0, 1, 12])
def test_a_tiny_pool_is_not_called_safe(rows):
    found = explain(audited(people(rows), 0.99), by=["site"])
    assert found.summary.startswith("Nothing can be explained")
    assert (found.leak, found.slices) == (None, ())


@pytest.mark.parametrize("rows", [25, 45, 90])
def test_a_small_pool_says_what_it_could_not_have_found(rows):
    found = explain(audited(people(rows), 0.999), by=["age"])
    assert found.causes[-1].kind == "overfitting"
    assert any("subgroup" in note for note in found.notes)
