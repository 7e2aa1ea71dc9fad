"""The rows of the tables of cohorts, attacks, slices and other named things."""

from collections.abc import Callable
from dataclasses import dataclass

from ...monitor.alerts.worst import height
from ...monitor.leakage.labels import RELEASES, WHOLE_UNITS
from ...monitor.readings import Reading
from ..kinds import MEMBERSHIP_KINDS
from .audit import Audit
from .cohorts import Cohort
from .digest import Digest

_MOST_SLICES = 30
_ALWAYS = {
    RELEASES: ("two releases", "compared on new records"),
    WHOLE_UNITS: ("units", "with all their records"),
}


@dataclass(frozen=True)
class Peak:
    value: float
    snapshot: str | None
    low: float | None


@dataclass(frozen=True)
class CohortRow:
    label: str
    firing: bool
    audited: bool
    members: Reading | None
    holdouts: Reading | None
    auc: Reading | None
    found: Reading | None
    change: Reading | None
    peak: Peak | None


@dataclass(frozen=True)
class SliceRow:
    kind: str
    name: str
    firing: bool
    auc: Reading
    found: Reading | None


@dataclass(frozen=True)
class TableRow:
    name: str
    cells: tuple[Reading | None, ...]
    firing: bool = False


@dataclass(frozen=True)
class Rows:
    shown: list[TableRow]
    count: int


def first_rows(
    rows: list[TableRow], news: Callable[[Reading], tuple[bool, float]], *, any_cell: bool = False
) -> Rows:
    """Those with an alert, then those with the most `news` in their first cell, or in any."""

    def rank(row: TableRow) -> tuple[bool, tuple[bool, float]]:
        return row.firing, max(map(news, filter(None, row.cells if any_cell else row.cells[:1])))

    return Rows(sorted(rows, key=rank, reverse=True)[:_MOST_SLICES], len(rows))


def cohort_rows(digest: Digest, audit: Audit) -> list[CohortRow]:
    """Those still audited, then the rest by their peaks."""
    members = audit.by("cohort", "audit_records", role="member")
    holdouts = audit.by("cohort", "audit_records", role="holdout")
    found = audit.worst("mia_tpr", fpr="0.01")
    changes = audit.by("cohort", "privacy_drift", attack=audit.attack)
    firing = _firing(audit)
    rows = [
        CohortRow(
            label := cohort.label,
            label in firing,
            label in members or label in audit.aucs,
            members.get(label),
            holdouts.get(label),
            audit.aucs.get(label),
            found.get(label),
            changes.get(label),
            _peak(cohort),
        )
        for cohort in digest.cohorts.rows()
    ]
    retired = [row for row in rows if not row.audited]
    retired.sort(key=lambda row: row.peak.value if row.peak else 0, reverse=True)
    return [row for row in rows if row.audited] + retired


def attack_rows(audit: Audit, cohort: str) -> list[tuple[str, Reading, Reading | None]]:
    """Each attack's AUC and its TPR at 1% FPR, strongest first."""
    found = audit.by("attack", "mia_tpr", cohort=cohort, fpr="0.01")
    aucs = sorted(audit.select("mia_auc", cohort=cohort), key=height, reverse=True)
    return [(auc.labels["attack"], auc, found.get(auc.labels["attack"])) for auc in aucs]


def slice_rows(audit: Audit) -> tuple[list[SliceRow], int]:
    """Those with an alert or the highest AUCs, and how many there are in all."""
    firing, found, aucs = _firing(audit), audit.worst("mia_release_tpr"), audit.slices

    def rank(label: str) -> tuple[bool, tuple[bool, float]]:
        return label in firing, height(aucs[label])

    kept = sorted(aucs, key=lambda label: (label in _ALWAYS, rank(label)), reverse=True)
    rows = [
        SliceRow(*_named(label, aucs[label]), label in firing, aucs[label], found.get(label))
        for label in sorted(kept[:_MOST_SLICES], key=rank, reverse=True)
    ]
    return rows, len(aucs)


def _named(label: str, auc: Reading) -> tuple[str, str]:
    if label in _ALWAYS:
        return _ALWAYS[label]
    if "attribute" in auc.labels:
        return auc.labels["attribute"], auc.labels["value"]
    return next(pair for pair in auc.labels.items() if pair[0] != "attack")


def _firing(audit: Audit) -> set[str]:
    return {alert.cohort for alert in audit.findings.alerts if alert.kind in MEMBERSHIP_KINDS}


def _peak(cohort: Cohort) -> Peak | None:
    seen, stated = cohort.peak, cohort.stated_peak
    if stated and (seen is None or stated.value > seen.value):
        return Peak(stated.value, None, stated.low)
    return seen and Peak(seen.value, seen.snapshot, stated.low if stated else None)
