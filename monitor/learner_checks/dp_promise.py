"""A DP learner's promise beside the audit's evidence, and the alerts on both."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

from ...attacks.epsilon import epsilon_ceiling, epsilon_from_scores
from ...streams.formats import Format
from ..attempts import attempt
from ..leakage.epsilon import ALPHA, MIN_UNITS, TESTED_AT
from ..readings import ALL, Alert, Findings
from .dp_games import CANARIES, Game

FORMAT = Format()
VIOLATION, BUDGET_SPENT = "dp_violation", "dp_budget"
SHARES = len(TESTED_AT) + 1
"""Equal parts of the error: one for each tested window, and one kept for the last snapshot."""
NOT_PRIVATE = "The run is not private: dp.seed fixes its noise, so ε promises nothing."
_UNTESTED = f"it is first tested once a window has ended, with {MIN_UNITS} units or canaries"

Facts = Mapping[str, Any]
"""What the manifest says of the watched model."""


@dataclass(frozen=True)
class Outcome:
    """Of one test. ε grows as training goes on, so a bound refutes only what was promised then."""

    snapshot: str
    promised: float
    bound: float
    ceiling: float
    units: dict[str, int]
    """In each trial, by its subject."""


class DpPromise:
    """A test is due when a window of `TESTED_AT` has ended, and at the last snapshot.

    It spends all the error that has fallen due, so a test that was skipped passes its share on.
    When tests fall depends on counts of records and steps, and on no coin.
    """

    def __init__(self, state: Mapping[str, Any] | None = None) -> None:
        state = FORMAT.read(state, "the stored tests of the DP promise")
        self._windows: int = state.get("windows", 0)
        self._spent: int = state.get("spent", 0)
        self._tests = [Outcome(**outcome) for outcome in state.get("tests", ())]
        self._violation = Alert(**alert) if (alert := state.get("violation")) else None

    def audit(
        self,
        findings: Findings,
        facts: Facts,
        games: Callable[[], Iterable[Game]],
        *,
        windows: int,
        last: bool,
    ) -> None:
        """`windows` have been trained to their end. `details["promise"]` sums up in words."""
        due = SHARES if last else sum(window <= windows for window in TESTED_AT)
        if due > self._spent and (last or windows > self._windows):
            attempt("promise", findings, partial(self._test, findings.snapshot, facts, games, due))
        self._windows = windows
        _report_account(findings, facts)
        self._report_evidence(findings)
        findings.details["promise"] = " ".join(self._sentences(facts))

    def state(self) -> dict[str, Any]:
        fields = {
            "windows": self._windows,
            "spent": self._spent,
            "tests": [asdict(outcome) for outcome in self._tests],
            "violation": self._violation and asdict(self._violation),
        }
        return FORMAT.write(fields)

    def _test(
        self, snapshot: str, facts: Facts, games: Callable[[], Iterable[Game]], due: int
    ) -> None:
        if not (usable := [game for game in games() if len(game) >= MIN_UNITS]):
            return
        alpha = ALPHA * (due - self._spent) / SHARES / len(usable)
        level = {"delta": facts["delta"], "alpha": alpha}
        bounds = {t.subject: epsilon_from_scores(t.members, t.holdouts, **level) for t in usable}
        ceiling = max(epsilon_ceiling(len(game), **level) for game in usable)
        best, units = max(bounds, key=bounds.__getitem__), {t.subject: len(t) for t in usable}
        promised = facts["epsilon_spent"]
        self._tests.append(Outcome(snapshot, promised, bounds[best], ceiling, units))
        self._spent = due
        if bounds[best] > promised and self._violation is None:
            message = (
                f"At snapshot {snapshot}, an attack on {units[best]:,} {best} showed that ε is at "
                f"least {bounds[best]:.3g}, but the learner had promised {promised:.3g} at δ = "
                f"{facts['delta']:g}. Treat none of this run's weights as private."
            )
            self._violation = Alert(VIOLATION, ALL, snapshot, _marked(message, facts))

    def _report_evidence(self, findings: Findings) -> None:
        labels = {"kind": VIOLATION, "cohort": ALL}
        if self._tests:
            findings.add("epsilon_lower_bound", {}, max(test.bound for test in self._tests))
            findings.add("epsilon_ceiling", {}, max(test.ceiling for test in self._tests))
        else:
            findings.skip("epsilon_lower_bound", {}, _UNTESTED)
        if self._violation:
            findings.add("alert", labels, 1)
            findings.alerts.append(self._violation)
        elif reason := self._why_untested():
            findings.skip("alert", labels, reason)
        else:
            findings.add("alert", labels, 0)

    def _why_untested(self) -> str | None:
        """A test that could not have failed is no pass."""
        if not self._tests:
            return _UNTESTED
        if (test := self._tests[-1]).ceiling > test.promised:
            return None
        return (
            f"at snapshot {test.snapshot} even a perfect attack would have shown only "
            f"{test.ceiling:.3g}, which cannot refute the {test.promised:.3g} promised then"
        )

    def _sentences(self, facts: Facts) -> Iterable[str]:
        budget = f" of {facts['epsilon_budget']:g}" if facts["epsilon_budget"] else ""
        mark = "" if facts["private"] else " (not private)"
        yield f"ε spent: {facts['epsilon_spent']:.3g}{budget}, at δ = {facts['delta']:g}{mark}."
        if self._tests:
            yield f"The audit's lower bound: {max(test.bound for test in self._tests):.3g}."
        if self._violation:
            yield f"The promise was refuted at snapshot {self._violation.since}."
        elif reason := self._why_untested():
            yield f"The promise is unchecked: {reason}."
        else:
            test = self._tests[-1]
            subjects = ", ".join(f"{count:,} {subject}" for subject, count in test.units.items())
            yield (
                f"The promise stood its last test, at snapshot {test.snapshot} on {subjects}, "
                f"where a perfect attack would have shown {test.ceiling:.3g}."
            )
            if CANARIES not in test.units:
                yield f"That test is weak without {MIN_UNITS} canaries or more; see dp.canaries."


def _report_account(findings: Findings, facts: Facts) -> None:
    findings.add("epsilon_spent", {}, facts["epsilon_spent"])
    findings.add("dp_delta", {}, facts["delta"])
    findings.add("dp_private", {}, facts["private"])
    if not facts["private"]:
        findings.warnings.append(NOT_PRIVATE)
    if (budget := facts["epsilon_budget"]) is None:
        return
    findings.add("epsilon_budget", {}, budget)
    findings.add("alert", {"kind": BUDGET_SPENT, "cohort": ALL}, facts["budget_spent"])
    if facts["budget_spent"]:
        message = (
            f"At snapshot {findings.snapshot}, the budget of ε = {budget:g} was spent and training "
            "ended. Later records are not learned; that needs a new run."
        )
        findings.alerts.append(Alert(BUDGET_SPENT, ALL, findings.snapshot, _marked(message, facts)))


def _marked(message: str, facts: Facts) -> str:
    return message if facts["private"] else f"{message} {NOT_PRIVATE}"
