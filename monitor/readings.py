"""What an audit finds: measurements, and the reasons for those that are missing."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from ..streams.clock import now
from .catalogue import AUDIT_METRICS
from .notebook import interval, paragraph, table

ALL = "all"
"""The cohort that stands for all active cohorts together."""
RECENT = "recent"
"""The cohort that stands for the last window trained."""
OLDER = "(older)"
"""The cohort that samples all those that are no longer audited on their own."""
INTERIM = "interim"
"""The detail of an audit that saw only a sample of the older cohorts."""
RECIPE = "recipe"
"""A key of `Findings.details`, and their snapshot, if they are of a way of training."""


@dataclass(frozen=True)
class Reading:
    """One measurement. `low` and `high` are a 95% interval, where there is one."""

    snapshot: str
    time: str
    metric: str
    labels: Mapping[str, str]
    value: float
    low: float | None = None
    high: float | None = None

    def to_json(self) -> str:
        return json.dumps(asdict(self))


@dataclass(frozen=True)
class Gap:
    """A measurement that could not be made. `labels` may leave out those that do not matter."""

    metric: str
    labels: Mapping[str, str]
    reason: str


@dataclass(frozen=True)
class Alert:
    """An alert that is firing. It is the same episode for as long as `since` stays the same."""

    kind: str
    cohort: str
    since: str
    """The snapshot at which it began."""
    message: str


@dataclass(frozen=True)
class Verdict:
    status: Literal["over budget", "within budget", "inconclusive"]
    reason: str
    attack: str
    """The run's fixed attack. The reason names any other that decided."""
    weak: bool
    """True if no attack had a reference model to calibrate on."""

    def __str__(self) -> str:
        return f"{self.status}{' (weak attacks only)' if self.weak else ''}. {self.reason}"


@dataclass
class Findings:
    """Everything from the audit of one snapshot."""

    snapshot: str
    time: str = field(default_factory=now)
    readings: list[Reading] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    alerts: list[Alert] = field(default_factory=list)
    verdict: Verdict | None = None
    warnings: list[str] = field(default_factory=list)
    """Sentences that a reader needs in order to trust the readings."""
    details: dict[str, Any] = field(default_factory=dict)
    """Small JSON values that are not gauges, such as the snapshot's window or a ROC curve."""

    def add(
        self,
        metric: str,
        labels: Mapping[str, str],
        value: float,
        low: float | None = None,
        high: float | None = None,
    ) -> None:
        """Record a measurement. It must be finite, and labelled as the catalogue says."""
        expected = AUDIT_METRICS[metric].labels
        if set(labels) != set(expected):
            raise ValueError(f"{metric} takes the labels {expected}, not {tuple(labels)}")
        if not all(math.isfinite(n) for n in (value, low, high) if n is not None):
            raise ValueError(f"{metric} {dict(labels)} is not finite: {value} ({low}, {high})")
        low, high = (None if bound is None else float(bound) for bound in (low, high))
        ordered = {name: str(labels[name]) for name in expected}
        self.readings.append(
            Reading(self.snapshot, self.time, metric, ordered, float(value), low, high)
        )

    def skip(self, metric: str, labels: Mapping[str, str], reason: str) -> None:
        """Record why there is no reading."""
        self.gaps.append(Gap(metric, dict(labels), reason))

    def select(self, metric: str, **labels: str) -> list[Reading]:
        """The readings of a metric that have at least these labels."""
        return [
            r for r in self.readings if r.metric == metric and labels.items() <= r.labels.items()
        ]

    def one(self, metric: str, **labels: str) -> Reading | None:
        """The only such reading, or None. Among several attacks, the verdict's is the default."""
        found = self.select(metric, **labels)
        if self.verdict and len({r.labels.get("attack") for r in found}) > 1:
            labels = labels | {"attack": self.verdict.attack}
            found = self.select(metric, **labels)
        first, *others = found or [None]
        if first and others:
            lacking = ", ".join(name for name in first.labels if name not in labels)
            raise ValueError(f"several readings of {metric} match. Also give: {lacking}.")
        return first

    def _repr_html_(self) -> str:
        def cell(reading: Reading | None, form: str) -> str:
            return interval(reading.value, reading.low, reading.high, form) if reading else ""

        rows = [
            [attack, cell(auc, ".3f"), cell(self.one("mia_tpr", **auc.labels, fpr="0.01"), ".1%")]
            for auc in self.select("mia_auc", cohort=ALL)
            if (attack := auc.labels["attack"])
        ]
        parts = [paragraph(str(self.verdict or "none"), "Verdict:")]
        parts += [table(["Attack", "AUC", "Found at 1% FPR"], rows)] if rows else []
        parts += [paragraph(alert.message, f"{alert.kind}:") for alert in self.alerts]
        return "".join([*parts, *(paragraph(each, "Warning:") for each in self.warnings)])
