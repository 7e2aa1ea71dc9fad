"""Any number of audits as a bounded number of spans, each of which keeps its extremes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ...monitor.readings import ALL, Reading
from ..kinds import ATTRIBUTE_LEAK
from .audit import Audit, highest

MOST_SPANS = 256
MOST_BOUNDARIES = 48
STATUSES = ("within budget", "inconclusive", "over budget")
"""From best to worst."""

_LOW_IS_NEWS = ("prequential_accuracy", "prequential_balanced_accuracy")


@dataclass(frozen=True)
class Point:
    audit: int
    """Its place in the history, from 0."""
    value: float
    low: float | None = None
    high: float | None = None
    accuracy: float | None = None
    """Of the model on the members that this AUC is about."""


@dataclass(frozen=True)
class AuditSpan:
    """Audits `start` to `stop - 1`."""

    start: int
    stop: int
    snapshot: str
    """The name of the first."""
    status: str | None
    alerts: frozenset[str]
    """The kinds that fired in any."""
    raised: tuple[int, ...]
    """The first audit at which a privacy alert began, if any."""
    points: dict[str, Point]


class Timeline:
    def __init__(self) -> None:
        self.spans: list[AuditSpan] = []
        self.audits = 0
        self.stride = 1
        """Audits in every span but the last."""
        self.boundaries: list[tuple[int, str]] | None = []
        """Where each cohort became the newest; None once there are too many to draw."""

    def add(self, audit: Audit, *, raised: bool) -> None:
        findings, place = audit.findings, self.audits
        kinds = frozenset(alert.kind for alert in findings.alerts)
        start, points = (place,) if raised else (), dict(_points(audit, place))
        span = AuditSpan(place, place + 1, findings.snapshot, audit.status, kinds, start, points)
        if place == MOST_SPANS * self.stride:
            self.spans = list(map(_merged, self.spans[::2], self.spans[1::2]))
            self.stride *= 2
        self.spans.append(_merged(self.spans.pop(), span) if place % self.stride else span)
        self.audits += 1
        self._note_cohort(place, findings.details.get("cohort"))

    def series(self, name: str) -> list[Point | None]:
        return [span.points.get(name) for span in self.spans]

    def _note_cohort(self, place: int, cohort: str | None) -> None:
        if self.boundaries is None or cohort is None:
            return
        if not self.boundaries or self.boundaries[-1][1] != cohort:
            self.boundaries.append((place, cohort))
        if len(self.boundaries) > MOST_BOUNDARIES:
            self.boundaries = None


def _points(audit: Audit, place: int) -> Iterator[tuple[str, Point]]:
    if auc := audit.highest():
        yield "highest", Point(place, auc.value, auc.low, auc.high)
    if auc := audit.aucs.get(ALL):
        yield ALL, Point(place, auc.value, auc.low, auc.high)
    # By the fixed attack, as the correlation beside its chart is.
    auc = audit.one("mia_auc", attack=audit.attack, cohort=ALL)
    if auc and (accuracy := audit.one("accuracy", cohort=ALL, split="member")):
        yield "accuracy", Point(place, auc.value, auc.low, auc.high, accuracy.value)
    if budget := audit.one("alert_threshold", kind="mia_budget"):
        yield "budget", Point(place, budget.value)
    if baseline := audit.findings.details.get("baseline"):
        yield "baseline", Point(place, baseline["auc"][baseline["worst"]])
    for metric in (*_LOW_IS_NEWS, "prequential_error", "label_drift", "data_drift"):
        if readings := audit.select(metric):
            yield metric, Point(place, max(reading.value for reading in readings))
    for name, reading in _others(audit):
        if reading:
            yield name, Point(place, reading.value, reading.low, reading.high)


def _others(audit: Audit) -> Iterator[tuple[str, Reading | None]]:
    """Of the probes of stable features, of private and federated learners, and of other tasks."""
    for split in ("member", "holdout"):
        yield f"error on {split}s", audit.one("mean_absolute_error", cohort=ALL, split=split)
    for role, exposure in audit.by("role", "canary_exposure_bits").items():
        yield f"exposure of {role}", exposure
    for pairs, share in audit.by("pairs", "mean_rank_share").items():
        yield f"rank of {pairs}", share
    yield "attribute_advantage", highest(audit.select("attribute_advantage"))
    yield "attribute budget", audit.one("alert_threshold", kind=ATTRIBUTE_LEAK)
    if audit.one("epsilon_spent"):
        for metric in ("epsilon_spent", "epsilon_lower_bound", "epsilon_ceiling"):
            yield metric, audit.one(metric)
        yield "ε budget", audit.one("epsilon_budget")
    yield "mia_client_auc", highest(audit.worst("mia_client_auc").values())
    yield "mia_client_model_auc", highest(audit.select("mia_client_model_auc", attack=audit.attack))


def _merged(early: AuditSpan, late: AuditSpan) -> AuditSpan:
    points = early.points | late.points
    for name in early.points.keys() & late.points.keys():
        extreme = min if name in _LOW_IS_NEWS else max
        pair = early.points[name], late.points[name]
        points[name] = extreme(pair, key=lambda point: (point.low is not None, point.value))
    return replace(
        early,
        stop=late.stop,
        status=max(filter(None, (early.status, late.status)), key=STATUSES.index, default=None),
        alerts=early.alerts | late.alerts,
        raised=early.raised or late.raised,
        points=points,
    )
