"""When a privacy alert starts and when it ends."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import astuple
from typing import Any

from ...attacks.spending import alpha_spent
from ..leakage.labels import is_slice
from ..leakage.membership import Leakage
from ..readings import ALL, Alert, Findings
from . import sentences
from .baseline import Change
from .checks import RISE, checks, lines
from .settings import AlertSettings


class Episodes:
    """An alert starts on proof that the truth is over its line, and lasts until the estimate is
    back under. Only a start can be a false alarm, so only starts spend the error budget."""

    def __init__(
        self, settings: AlertSettings, attack: str, state: Mapping[str, Any] | None = None
    ) -> None:
        self._settings, self._attack, self._lines = settings, attack, lines(settings)
        state = state or {"tested": {}, "firing": [], "previous": {}}
        self._tested: dict[str, int] = dict(state["tested"])
        self._previous = {kind: dict(values) for kind, values in state["previous"].items()}
        self._firing = {(row[0], row[1]): Alert(*row) for row in state["firing"]}

    @property
    def firing(self) -> list[Alert]:
        return list(self._firing.values())

    def allowances(self, kind: str, labels: Collection[str]) -> dict[str, float]:
        """What the tests of each label may spend at the kind's next audit.

        Cohorts and slices get half each, so that a thousand slices do not blunt the cohorts.
        """
        alpha = alpha_spent(self._settings.alpha, self._tested.get(kind, 0) + 1)
        slices = [label for label in labels if is_slice(label)]
        cohorts = [label for label in labels if not is_slice(label)]
        families = [family for family in (cohorts, slices) if family]
        return {
            label: alpha / len(families) / len(family) for family in families for label in family
        }

    def update(
        self,
        findings: Findings,
        leakages: Mapping[str, Leakage],
        changes: Mapping[str, Change],
        drifting: Sequence[str] | None = (),
        *,
        complete: bool = True,
        thinned: bool = False,
    ) -> None:
        """Judge one audit by the worst of `leakages`, which share each label's part of the error.

        An alert that it has too little data to judge stays as it is. So does one on a budget,
        unless the audit is `complete`: what is missing may be what found the leak. None ends on a
        `thinned` sample, whose noise would end true ones, and none starts on its `all`.
        """
        # `recent` and `all` raise nothing while they only repeat a cohort.
        aliases = {label for leakage in leakages.values() for label in leakage.aliases}
        aliases |= {ALL} if thinned else set()
        for kind, tests in checks(self._settings, leakages, changes, self._attack).items():
            line, previous = self._lines[kind], self._previous.get(kind, {})
            allowances = self.allowances(kind, [label for label in tests if label not in aliases])
            for label, each in tests.items():
                key, over = (kind, label), [test for test in each if test.value > line]
                if not over and not thinned and (complete or kind == RISE):
                    self._firing.pop(key, None)
                elif key not in self._firing and label in allowances:
                    proven = (test for test in over if test.proven(allowances[label] / len(each)))
                    if test := max(proven, key=lambda test: test.value, default=None):
                        change = changes.get(label) if test.attack == self._attack else None
                        before = previous.get(label)
                        found = sentences.finding(kind, label, test.value, line, before, change)
                        text = sentences.message(findings, test.attack, found, drifting)
                        self._firing[key] = Alert(kind, label, findings.snapshot, text)
            for label in allowances:
                if (kind, label) not in self._firing:
                    findings.add("alert", {"kind": kind, "cohort": label}, 0)
            findings.warnings += [
                f"The {kind} alert on {sentences.subject(alert.cohort)} stays on from snapshot "
                f"{alert.since}: this audit has too little data to test it again."
                for alert in self._firing.values()
                if alert.kind == kind and alert.cohort not in tests and not thinned
            ]
            if tests:
                self._tested[kind] = self._tested.get(kind, 0) + 1
                self._previous[kind] = {n: max(t.value for t in each) for n, each in tests.items()}
        for alert in self._firing.values():
            findings.add("alert", {"kind": alert.kind, "cohort": alert.cohort}, 1)
            findings.alerts.append(alert)

    def retire(self, findings: Findings, audited: Collection[str]) -> None:
        """End the alerts of what is no longer audited, since nothing else ever could."""
        gone = [alert for alert in self.firing if alert.cohort not in audited]
        for alert in gone:
            del self._firing[alert.kind, alert.cohort]
            findings.warnings.append(
                f"The {alert.kind} alert on {sentences.subject(alert.cohort)} ended because it is "
                "no longer audited, not because its leakage was seen to fall."
            )

    def clear(self, kind: str) -> None:
        self._firing = {key: alert for key, alert in self._firing.items() if alert.kind != kind}

    def state(self) -> dict[str, Any]:
        return {
            "tested": dict(self._tested),
            "firing": [list(astuple(alert)) for alert in self._firing.values()],
            "previous": {kind: dict(values) for kind, values in self._previous.items()},
        }
