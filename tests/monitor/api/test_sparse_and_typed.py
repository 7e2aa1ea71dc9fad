"""Sparse matrices, and tables whose types say what their cells mean."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.tree import DecisionTreeClassifier

from privdrift.monitor import Monitor
from privdrift.streams import InputError
from support.own_loop import auc

WIDE = scipy.sparse.random(1200, 50_000, density=0.0004, format="csr", random_state=0)
Y = np.arange(1200) % 2
SHARE = {"seed": 1, "holdout": {"share": 0.25}}


@pytest.mark.parametrize("kind", ["csr_matrix", "csc_array", "coo_matrix"])
def test_a_wide_sparse_matrix_reaches_the_model_as_it_was(tmp_path, kind):
    x, model = getattr(scipy.sparse, kind)(WIDE), MultinomialNB(alpha=20)
    with Monitor(tmp_path, fit=model, **SHARE) as monitor:
        keep = monitor.may_train((x, Y))
        assert (keep == monitor.may_train((WIDE, Y))).all()
        both = ~monitor.may_train((x, Y), reference=True)
        monitor.observe((x, Y))
        found = monitor.audit(model.fit(WIDE[keep], Y[keep]))
    chances = model.predict_proba(WIDE)[np.arange(1200), Y]
    assert auc(found) == pytest.approx(roc_auc_score(keep[both], chances[both]))
    assert found.one("probe_success", probe="perturbations").value == 1
    assert found.one("copied_records", cohort="all").value == 0


def test_a_torch_module_gets_sparse_rows_dense_and_another_width_is_refused(tmp_path):
    with Monitor(tmp_path, monitor={"perturbations": 0}, **SHARE) as monitor:
        monitor.observe((WIDE[:200], Y[:200]))
        assert monitor.audit(torch.nn.Linear(50_000, 2)).select("mia_auc")
        with pytest.raises(InputError, match="has 100 columns, but the run's records have 50000"):
            monitor.observe((WIDE[200:, :100], Y[200:]))


def test_text_in_a_typed_table_is_never_a_mark_for_missing(tmp_path):
    marks = ["NA", "null", "nan", "?", "N/A"]
    rows = np.arange(1000)
    table = pd.DataFrame({"x": rows % 5 + rows / 1e4, "region": np.resize(marks, 1000)})
    table["who"] = [*marks, *map(str, rows[5:])]
    with Monitor(tmp_path, label="region", group="who", seed=1, holdout={"share": 0.5}) as monitor:
        keep = monitor.may_train(table)
        assert monitor.observe(table) == 1000
        assert (monitor.roles().may_train(table.who) == keep).all()
        found = monitor.audit(DecisionTreeClassifier().fit(table[["x"]][keep], table.region[keep]))
    assert {each.labels["class"] for each in found.select("mia_class_auc")} == set(marks)
    assert sum(each.value for each in found.select("audit_records", cohort="all")) == 1000


def test_numbered_categories_stay_categories_and_digits_in_text_stay_text(tmp_path):
    from privdrift.monitor.api.record_store import open_record_store
    from privdrift.streams.columns.layout import Layout

    rows = np.arange(100)
    table = pd.DataFrame({"ward": pd.Categorical(rows % 30), "zip": rows.astype(str), "n": rows})
    with Monitor(tmp_path, label="y") as monitor:
        monitor.observe(table.assign(y=rows % 2))
    with open_record_store(tmp_path) as store:
        kinds = [each.kind for each in Layout.parse(store.get("layout")).features]
    assert kinds == ["category", "category", "number"]
