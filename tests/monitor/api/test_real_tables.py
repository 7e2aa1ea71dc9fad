"""Adult and Elec2, where the leakage of common models is known."""

import subprocess
import sys

import pandas as pd
import pytest
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from privdrift.monitor import Monitor
from support.own_loop import auc, privacy_alerts
from support.runs import ROOT


@pytest.mark.parametrize(
    ("file", "label", "leak"), [("adult", "Salary", 0.62), ("electricity", "class", 0.68)]
)
def test_an_unpruned_forest_leaks_and_logistic_regression_does_not(
    real_data, tmp_path, file, label, leak
):
    records = pd.read_csv(real_data / "tables" / f"{file}.csv.gz", skipinitialspace=True)
    monitor = Monitor(tmp_path, label=label, seed=1)
    train = records[monitor.may_train(records)]
    monitor.observe(records, trained=train)
    audits = []
    for classifier in (LogisticRegression(max_iter=500), RandomForestClassifier(random_state=0)):
        encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        text = encoder, make_column_selector(dtype_exclude="number")
        model = make_pipeline(make_column_transformer(text, remainder=StandardScaler()), classifier)
        audits.append(monitor.audit(model.fit(train.drop(columns=label), train[label])))
    linear, forest = audits
    # The standard error at 2,000 a side is 0.009.
    assert (auc(linear), auc(forest)) == pytest.approx((0.5, leak), abs=0.03)
    assert (linear.verdict.status, privacy_alerts(linear)) == ("within budget", set())
    assert "mia_rise" in privacy_alerts(forest)


def test_nightly_refits_raise_no_alert_until_a_forest_takes_over(real_data):
    script, table = ROOT / "benchmarks/nightly_refits.py", real_data / "tables/electricity.csv.gz"
    command = [sys.executable, script, table, "--nights", "2", "--rows", "6000"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert ["mia_budget" in line for line in done.stdout.splitlines()[1:]] == [False, False, True]
