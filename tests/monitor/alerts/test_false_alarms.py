"""A short form of benchmarks/false_alarms.py. Half of alpha is spent in the first two audits."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from support.audits import Run, firing

SCRIPT = Path(__file__).parents[3] / "benchmarks" / "false_alarms.py"
simulation = SimpleNamespace(**runpy.run_path(str(SCRIPT)))


@pytest.mark.parametrize("correlation", [0, 0.9])
def test_with_the_truth_on_the_line_at_most_one_run_in_twenty_alerts(correlation):
    runs = [simulation.on_the_line(100, correlation, 20, run) for run in range(200)]
    for kind in simulation.KINDS:
        assert np.mean([run[f"privdrift/{kind}"] for run in runs]) <= 0.05
    assert np.mean([run["95% test at each audit/mia_budget"] for run in runs]) > 0.1


@pytest.mark.parametrize("change", simulation.CHANGES)
def test_a_jump_and_a_creep_are_caught_and_not_before(change):
    for run, correlation in enumerate((0, 0.9)):
        early, delay = simulation.after_a_change(change, correlation, run)["privdrift"]
        assert not early
        assert delay is not None


def test_many_cohorts_on_the_line_share_one_budget():
    alerted = []
    for seed in range(100):
        run = Run(seed=seed, coins=False)
        audits = [run.step(dict.fromkeys("ABCDEFGH", 0.6), 60) for _ in range(3)]
        alerted.append(any(firing(findings, "mia_budget") for findings in audits))
    assert np.mean(alerted) <= 0.05
