"""When a privacy alert starts and when it ends."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import astuple
from typing import Any

from ...attacks.delong import Auc
from ...attacks.spending import alpha_spent
from ..leakage.comparisons import CLASS
from ..leakage.membership import Leakage
from ..readings import Alert, Findings
from . import sentences
from .baseline import Change
from .checks import checks, lines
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
        """What each test may spend at the kind's next audit.

        Cohorts and classes get half each, so that a thousand classes do not blunt the cohorts.
        """
        alpha = alpha_spent(self._settings.alpha, self._tested.get(kind, 0) + 1)
        classes = [label for label in labels if label.startswith(CLASS)]
        cohorts = [label for label in labels if not label.startswith(CLASS)]
        families = [family for family in (cohorts, classes) if family]
        return {
            label: alpha / len(families) / len(family) for family in families for label in family
        }

    def update(
        self,
        findings: Findings,
        leakage: Leakage,
        classes: Mapping[str, Auc],
        changes: Mapping[str, Change],
        drifting: Sequence[str] = (),
    ) -> None:
        """Judge one audit. An alert that it has too little data to judge stays as it is."""
        for kind, tests in checks(self._settings, leakage, classes, changes).items():
            line, previous = self._lines[kind], self._previous.get(kind, {})
            # `recent` and `all` raise nothing while they only repeat a cohort.
            allowances = self.allowances(kind, [t for t in tests if t not in leakage.aliases])
            for label, test in tests.items():
                key = kind, label
                if test.value <= line:
                    self._firing.pop(key, None)
                elif key not in self._firing and label in allowances:
                    if not test.proven(allowances[label]):
                        continue
                    found = sentences.finding(
                        kind, label, test.value, line, previous.get(label), changes.get(label)
                    )
                    text = sentences.message(findings, self._attack, found, drifting)
                    self._firing[key] = Alert(kind, label, findings.snapshot, text)
            for label in allowances:
                if (kind, label) not in self._firing:
                    findings.add("alert", {"kind": kind, "cohort": label}, 0)
            findings.warnings += [
                f"The {kind} alert on {sentences.subject(alert.cohort)} stays on from snapshot "
                f"{alert.since}: this audit has too little data to test it again."
                for alert in self._firing.values()
                if alert.kind == kind and alert.cohort not in tests
            ]
            if tests:
                self._tested[kind] = self._tested.get(kind, 0) + 1
                self._previous[kind] = {label: test.value for label, test in tests.items()}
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
