"""When the promise is tested, at what level, and what follows, on made-up scores."""

import json

import numpy as np
import pytest

from privdrift.attacks.epsilon import epsilon_ceiling
from privdrift.cli.output.exit_status import exit_status
from privdrift.monitor.learner_checks.dp_games import Game
from privdrift.monitor.learner_checks.dp_promise import DpPromise
from privdrift.monitor.readings import Alert, Findings, Verdict

FACTS = {"delta": 1e-7, "epsilon_budget": None, "private": True, "budget_spent": False}


def response(epsilon, units=400, seed=0, subject="canaries"):
    """Randomised response, which is exactly ε-private."""
    random = np.random.default_rng(seed)
    member = random.random(units) < 0.5
    told = member ^ (random.random(units) < 1 / (1 + np.exp(epsilon)))
    scores = told + random.random(units) / 10
    return Game(subject, scores[member], scores[~member])


class CatchUp:
    """Restarts before every audit, and notes at which ones the trials were made."""

    def __init__(self):
        self.state, self.audits, self.tested = None, 0, []

    def audit(self, windows, *games, epsilon=1.0, last=False, **facts):
        def make():
            self.tested.append(windows)
            return [game if isinstance(game, Game) else game() for game in games]

        self.audits += 1
        promise, findings = DpPromise(self.state), Findings(str(self.audits))
        facts = FACTS | {"epsilon_spent": epsilon} | facts
        promise.audit(findings, facts, make, windows=windows, last=last)
        self.state = json.loads(json.dumps(promise.state()))
        return findings


def ceiling(findings):
    return findings.one("epsilon_ceiling").value


def test_tests_fall_after_the_fixed_windows_and_at_the_last_snapshot():
    course = CatchUp()
    for windows in np.repeat(range(100), 2).tolist():
        course.audit(windows, response(0))
    course.audit(100, response(0), last=True)
    assert course.tested == [1, 2, 4, 16, 64, 100]


@pytest.mark.parametrize(
    ("windows", "last", "games", "alpha"),
    [(1, False, 1, 0.05 / 6), (5, False, 1, 0.05 / 2), (1, True, 1, 0.05), (1, True, 2, 0.025)],
)
def test_a_test_spends_the_error_that_is_due_at_the_learners_delta(windows, last, games, alpha):
    made = [response(0, subject=str(number)) for number in range(games)]
    found = CatchUp().audit(windows, *made, last=last)
    assert ceiling(found) == pytest.approx(epsilon_ceiling(400, delta=1e-7, alpha=alpha))


def test_the_last_test_spends_only_what_is_left():
    course = CatchUp()
    course.audit(2, response(0, 100))
    found = course.audit(3, response(0), last=True)
    assert ceiling(found) == pytest.approx(epsilon_ceiling(400, delta=1e-7, alpha=0.05 * 4 / 6))


@pytest.mark.parametrize("game", [response(9, 99), lambda: 1 / 0], ids=["small", "failing"])
def test_a_test_that_could_not_be_made_is_no_pass_and_keeps_its_share(game):
    course = CatchUp()
    course.audit(1, game)
    first = course.audit(2, game)
    assert first.one("epsilon_spent").value == 1
    assert (first.one("epsilon_lower_bound"), first.one("alert")) == (None, None)
    assert "unchecked" in first.details["promise"]
    found = course.audit(3, response(0))
    assert ceiling(found) == pytest.approx(epsilon_ceiling(400, delta=1e-7, alpha=0.05 * 2 / 6))


def test_a_promise_kept_exactly_is_rarely_refuted_and_a_broken_one_is():
    def refuted(epsilon, run):
        course = CatchUp()
        for step, windows in enumerate((1, 4, 64, 65)):
            found = course.audit(windows, response(epsilon, seed=(run, step)), last=windows == 65)
        return bool(found.alerts)

    assert np.mean([refuted(1, run) for run in range(60)]) <= 0.05
    assert all(refuted(2, run) for run in range(5))


def test_a_violation_stays_on_when_the_promise_outgrows_the_bound():
    course = CatchUp()
    (alert,) = course.audit(1, response(3)).alerts
    later = course.audit(2, response(0), epsilon=50, last=True)
    assert (alert.kind, alert.since, later.alerts) == ("dp_violation", "1", [alert])
    assert 1 < later.one("epsilon_lower_bound").value < 3
    assert later.one("alert", kind="dp_violation").value == 1


def test_a_promise_above_the_ceiling_is_reported_as_unchecked():
    course = CatchUp()
    assert course.audit(1, response(0)).one("alert", kind="dp_violation").value == 0
    found = course.audit(2, response(20), epsilon=8)
    assert found.one("epsilon_lower_bound").value <= ceiling(found) < 8
    assert found.select("alert") == []
    assert "cannot refute the 8" in found.gaps[0].reason
    assert "unchecked" in found.details["promise"]


@pytest.mark.parametrize("private", [True, False])
def test_a_fixed_seed_is_marked_wherever_epsilon_is_shown(private):
    facts = {"private": private, "epsilon_budget": 1.0, "budget_spent": True}
    found = CatchUp().audit(1, response(5), **facts)
    texts = [found.details["promise"], " ".join(found.warnings), *(a.message for a in found.alerts)]
    assert ["not private" in text for text in texts] == [not private] * 4
    assert found.one("dp_private").value == private


@pytest.mark.parametrize(
    ("kind", "status"),
    {"dp_violation": 3, "attribute_leak": 3, "dp_budget": 0, "stability_drop": 0}.items(),
)
def test_only_a_privacy_alert_fails_the_gate(kind, status):
    verdict = Verdict("within budget", "", "loss", weak=True)
    assert (
        exit_status(Findings("1", alerts=[Alert(kind, "all", "1", "")], verdict=verdict)) == status
    )
