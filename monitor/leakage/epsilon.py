"""The lower bound on epsilon over a run, tested at a few audits fixed in advance.

Spending the error over unlimited audits, as the alerts do, would soon leave less of it than the
test's own delta term, and the bound would be 0 even for a perfect attack.
"""

from dataclasses import dataclass

from ...attacks.epsilon import epsilon_ceiling, epsilon_from_scores
from ...streams.batch import Array
from ..readings import Findings

TESTED_AT = (1, 2, 4, 16, 64)
"""Which of the eligible end-of-window audits are tested. Under DP, which windows are."""

MIN_UNITS = 100
"""Both sides together: a rule on each side would look at the coins."""

ALPHA = 0.05
"""The chance that any bound of a run is too high."""

_LEVEL = {"delta": 1e-5, "alpha": ALPHA / len(TESTED_AT)}


@dataclass
class EpsilonAudit:
    """For a run that promises nothing. Epsilon only grows, so an earlier bound stays true."""

    eligible: int = 0
    bound: float = 0.0
    ceiling: float = 0.0

    def test(self, members: Array, holdouts: Array) -> None:
        units = len(members) + len(holdouts)
        if units < MIN_UNITS:
            return
        self.eligible += 1
        if self.eligible in TESTED_AT:
            bound = epsilon_from_scores(members, holdouts, **_LEVEL)
            self.bound = max(self.bound, bound)
            self.ceiling = max(self.ceiling, epsilon_ceiling(units, **_LEVEL))

    def report(self, findings: Findings) -> None:
        if self.eligible:
            findings.add("epsilon_lower_bound", {}, self.bound)
            findings.add("epsilon_ceiling", {}, self.ceiling)
        else:
            reason = f"it is first tested at the end of a window, with {MIN_UNITS} audited units"
            findings.skip("epsilon_lower_bound", {}, reason)
