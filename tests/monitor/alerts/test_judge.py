import json

import numpy as np
import pytest

from privdrift.monitor.alerts.judge import Judge
from privdrift.monitor.readings import Findings
from privdrift.streams.errors import InputError
from support.audits import Run, draw


def test_a_judge_rebuilt_from_its_state_goes_on_identically():
    steady, restarted = Run(warmup=1), Run(warmup=1)
    story = [{"B": 0.55}, {"B": 0.55, "A": 0.5}, {"B": 0.8, "A": 0.5}, {"B": 0.7, "C": 0.7}]
    for aucs in [*story, {"C": 0.5}, {"C": 0.9, "B": 0.5}]:
        sample, scores = draw(steady.rng, aucs, 400, recent=list(aucs)[-1])
        scores = {"loss": scores, "coarse": scores.round()}
        state = json.loads(json.dumps(restarted.judge.state(), allow_nan=False, sort_keys=True))
        restarted.judge = Judge(restarted.settings, "loss", coins=True, state=state)
        assert restarted.audit(sample, scores) == steady.audit(sample, scores)
    assert restarted.judge.state() == steady.judge.state()


def test_state_stays_bounded_over_a_thousand_cohorts():
    run, sizes = Run(), []
    for window in range(1000, 2000):
        run.step({str(window): 0.9}, 100)
        sizes.append(len(json.dumps(run.judge.state())))
    assert max(sizes) < 1.05 * sizes[100]


def test_state_holds_no_unit_ids():
    run = Run()
    run.step({"A": 0.7})
    assert run.judge.state()["baseline"]
    assert "A/1999" not in json.dumps([run.judge.state(), run.judge.candidate()])


@pytest.mark.parametrize(
    ("change", "message"), [({"format": 99}, "version 99"), ({"primary": "lira"}, "lira attack")]
)
def test_state_of_another_release_or_attack_is_refused(change, message):
    run = Run()
    with pytest.raises(InputError, match=message):
        Judge(run.settings, "loss", coins=True, state=run.judge.state() | change)


def test_scores_of_the_wrong_length_are_refused_and_change_nothing():
    run = Run()
    sample, scores = draw(run.rng, {"A": 0.5}, 50)
    before = run.judge.state()
    with pytest.raises(ValueError, match="for 100 records"):
        run.judge.audit(Findings("1"), sample, {"loss": scores[1:]}, end_of_window=True)
    assert run.judge.state() == before


def test_no_series_is_reported_twice():
    run = Run()
    for aucs in ({"A": 0.5}, {"A": 0.9, "B": 0.9}, {"B": 0.9}):
        readings = run.step(aucs, recent=list(aucs)[-1]).readings
        assert len({(r.metric, *r.labels.values()) for r in readings}) == len(readings)


def test_epsilon_is_tested_only_at_the_audits_fixed_in_advance():
    run = Run()
    assert not run.step({"A": 0.99}, end_of_window=False).select("epsilon_lower_bound")
    bounds = [run.step({"A": auc}).one("epsilon_lower_bound") for auc in (0.5, 0.5, 0.99, 0.99)]
    assert [bound.value for bound in bounds[:3]] == [0, 0, 0]
    later = run.step({"A": 0.5})
    assert 2 < bounds[3].value == later.one("epsilon_lower_bound").value
    assert bounds[3].value < later.one("epsilon_ceiling").value


def test_epsilon_needs_coins():
    assert not Run(coins=False).step({"A": 0.99}).select("epsilon_lower_bound")


@pytest.mark.parametrize(("offset", "scale"), [(0, "log"), (-3, "linear")])
def test_details_show_the_cohort_with_the_most_evidence(offset, scale):
    run = Run()
    sample, scores = draw(run.rng, {"A": 0.5, "B": 0.8, "C": 0.999}, {"A": 500, "B": 500, "C": 5})
    losses = np.exp(-scores) + offset
    losses[sample.cohorts["B"][:2]] = np.inf, offset
    details = run.audit(sample, {"loss": scores, "other": -scores}, losses=losses).details
    assert json.loads(json.dumps(details, allow_nan=False)) == details
    assert (details["roc"]["cohort"], list(details["roc"]["curves"])) == ("B", ["loss", "other"])
    histograms = details["losses"]
    assert (histograms["cohort"], histograms["scale"]) == ("B", scale)
    assert sum(histograms["member"]) == sum(histograms["holdout"]) == 500
    assert len(histograms["edges"]) == len(histograms["member"]) + 1
