import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
import torch

from privdrift.monitor import Monitor
from privdrift.streams import InputError
from privdrift.streams.run.folder import RunFolder
from support.own_loop import table, tree

RECORDS = table(0, 3000).assign(person=lambda rows: [f" p{key // 3}" for key in rows.key])


@pytest.mark.parametrize("reference", [False, True])
@pytest.mark.parametrize("column", ["key", "person"])
def test_ids_alone_give_the_monitors_answers_without_its_folder(tmp_path, column, reference):
    group = {"group": column} if column == "person" else {}
    with Monitor(tmp_path / "run", label="y", id="key", **group) as monitor:
        monitor.observe(RECORDS[:500], earlier=True)
        expected = monitor.may_train(RECORDS, reference=reference)
        sent = pickle.dumps(monitor.roles())
    assert RunFolder.open(tmp_path / "run").key not in sent
    shutil.rmtree(tmp_path / "run")
    assert (pickle.loads(sent).may_train(RECORDS[column], reference=reference) == expected).all()
    assert (expected[:500].all(), expected[500:].all()) == (True, False)


@pytest.fixture
def monitor(tmp_path):
    with Monitor(tmp_path, label="y", id="key", features=["a", "b"], seed=1) as monitor:
        monitor.observe(RECORDS)
        yield monitor


def test_an_id_has_one_role_in_every_type(monitor):
    roles, keys = monitor.roles(), RECORDS.key[:100]
    expected = monitor.may_train(RECORDS[:100]).tolist()
    forms = (
        list(keys),
        keys.astype(float),
        keys.astype(str),
        torch.tensor(keys),
        keys.astype("Int64"),
    )
    assert [roles.may_train(form).tolist() for form in forms] == [expected] * len(forms)
    assert [bool(roles.may_train(key)) for key in torch.tensor(keys)] == expected
    assert roles.may_train([]).shape == (0,)


@pytest.mark.parametrize(
    ("ids", "cause"),
    [
        (pd.Series([1, None]), "1 records have no 'key'"),
        (RECORDS, "not a table"),
        (np.array([2.0**60]), "lost their last digits"),
    ],
)
def test_ids_that_cannot_tell_a_role_are_refused(monitor, ids, cause):
    with pytest.raises(InputError, match=cause):
        monitor.roles().may_train(ids)


@pytest.mark.parametrize("checked", [False, True])
def test_a_model_that_kept_to_them_passes_and_the_audit_says_what_it_could_not_check(
    monitor, checked
):
    trained = RECORDS[monitor.roles().may_train(RECORDS.key)]
    if checked:
        monitor.observe(RECORDS, trained=trained)
    findings = monitor.audit(tree(trained, depth=1))
    assert findings.verdict.status == "within budget"
    assert any("keeps no record" in warning for warning in findings.warnings) != checked


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "depend on the records' values"),
        ({"id": "key", "holdout": {"unit": "content"}}, "depend on the records' values"),
        ({"id": "key"}, "call observe"),
    ],
)
def test_a_run_whose_ids_do_not_yet_settle_the_roles_has_none_to_give(tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        Monitor(tmp_path, label="y", **options).roles()
