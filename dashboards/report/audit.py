"""One audit, indexed for the many look-ups that the report makes."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from ...monitor.alerts.worst import deciding, height, worst, worst_slices
from ...monitor.readings import ALL, RECIPE, Findings, Reading

RANK, ATTRIBUTE = "rank:", "attribute:"
"""How the names of these probes, and the `cohort` labels of their alerts, begin."""


class Audit:
    def __init__(self, findings: Findings) -> None:
        self.findings = findings
        self.of_recipe = RECIPE in findings.details
        """Whether it judges a way of training, which has no snapshots and no stream."""
        self._readings: dict[str, list[Reading]] = defaultdict(list)
        for reading in findings.readings:
            self._readings[reading.metric].append(reading)
        self.attacks = list(dict.fromkeys(r.labels["attack"] for r in self._readings["mia_auc"]))
        """Those that gave an AUC."""
        self.status = findings.verdict.status if findings.verdict else None
        self.attack = findings.verdict.attack if findings.verdict else (*self.attacks, "loss")[0]
        """The run's fixed attack, on which rises and ε rest."""
        self.deciding = deciding(findings.readings, self.attack)
        """Those whose worst is held to the budgets."""
        self.aucs = self.worst("mia_auc") if self.attack in self.attacks else {}
        """Each cohort's highest. Without the fixed attack, the others would understate it."""

    def select(self, metric: str, **labels: str) -> list[Reading]:
        return [r for r in self._readings[metric] if labels.items() <= r.labels.items()]

    def one(self, metric: str, **labels: str) -> Reading | None:
        return next(iter(self.select(metric, **labels)), None)

    def by(self, label: str, metric: str, **labels: str) -> dict[str, Reading]:
        return {reading.labels[label]: reading for reading in self.select(metric, **labels)}

    def worst(self, metric: str, **labels: str) -> dict[str, Reading]:
        """The highest under any deciding attack, by the label that an alert on it has."""
        return worst(self.select(metric, **labels), self.deciding)

    @cached_property
    def slices(self) -> dict[str, Reading]:
        """Each slice's highest AUC, by the label that its alerts have."""
        return worst_slices(self.findings, self.deciding)

    @property
    def whose(self) -> str:
        """What `aucs` and `slices` are by."""
        count = len(self.deciding)
        return f"the worst of {count} attacks" if count > 1 else f"the {self.attack} attack"

    def highest(self) -> Reading | None:
        """The highest cohort's AUC. That of `all` is their mean, and counts only if alone."""
        return highest(auc for label, auc in self.aucs.items() if label != ALL) or self.aucs.get(
            ALL
        )

    def tried(self, *probes: str) -> bool:
        """Whether a probe whose name begins with one of these ran, or failed."""
        return any(r.labels["probe"].startswith(probes) for r in self._readings["probe_success"])

    @property
    def federated(self) -> bool:
        return bool(self._readings["round_clients"])

    @property
    def own_attack(self) -> str | None:
        """The one shown for the clients' own models, on which not every attack can be made."""
        made = self.by("attack", "mia_client_model_auc")
        return self.attack if self.attack in made else next(iter(made), None)

    @property
    def seeded(self) -> bool:
        """Whether a fixed seed voids the learner's differential privacy."""
        return any(not reading.value for reading in self._readings["dp_private"])

    def why_no(self, metric: str, **labels: str) -> str | None:
        """The stated reason for a missing reading."""
        for gap in self.findings.gaps:
            if gap.metric == metric and all(gap.labels.get(k, v) == v for k, v in labels.items()):
                return gap.reason
        return None


def highest(readings: Iterable[Reading]) -> Reading | None:
    return max(readings, key=height, default=None)
