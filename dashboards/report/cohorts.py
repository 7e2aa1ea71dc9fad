"""The cohorts worth a row: those still audited, and of the rest those that leaked most."""

from dataclasses import dataclass, field

from ...monitor.alerts.worst import height
from ...monitor.readings import ALL, RECENT, Reading
from ..kinds import MEMBERSHIP_KINDS
from .audit import Audit

MOST_ROWS = 30
_ROWS_FOR_CURRENT = 16
_MOST_CELLS = 128
"""Divides the timeline's most spans, so that a cell is a whole number of them."""


@dataclass
class Cohort:
    label: str
    peak: Reading | None = None
    """The highest AUC that this fold saw."""
    stated_peak: Reading | None = None
    """The judge's own, which has a sound lower bound and outlives a cohort's eviction here."""
    alerted: bool = False
    cells: dict[int, tuple[bool, float]] = field(default_factory=dict)
    """The `height` of the highest AUC in each column of the heat map."""

    def rank(self) -> tuple[bool, tuple[bool, float]]:
        return self.alerted, height(self.peak) if self.peak else (False, 0.0)

    def mark(self, column: int, cell: tuple[bool, float]) -> None:
        self.cells[column] = max(cell, self.cells.get(column, cell))


class Cohorts:
    def __init__(self) -> None:
        self.stride = 1
        """Audits in a column."""
        self.top = Cohort("")
        """The highest of all cohorts, shown or not."""
        self._known: dict[str, Cohort] = {}
        self._current: dict[str, None] = {}
        self._evicted = False
        self._earlier: dict[str, Reading] = {}

    def recall(self, audit: Audit) -> None:
        """One from before the first that is added. It can only tell where a cohort peaked."""
        for label, auc in audit.aucs.items():
            self._earlier[label] = max(self._earlier.get(label, auc), auc, key=height)

    def add(self, audit: Audit, place: int) -> None:
        if place == _MOST_CELLS * self.stride:
            self._halve()
        column = place // self.stride
        self._current = dict.fromkeys([*audit.by("cohort", "audit_records"), *audit.aucs])
        peaks = audit.worst("mia_auc_peak")
        alerted = {a.cohort for a in audit.findings.alerts if a.kind in MEMBERSHIP_KINDS}
        for label in self._current:
            cohort = self._known.get(label) or self._new(label)
            cohort.alerted |= label in alerted
            cohort.stated_peak = peaks.get(label, cohort.stated_peak)
            auc = audit.aucs.get(label)
            cohort.mark(column, height(auc) if auc else (False, 0.0))
            if auc and (cohort.peak is None or height(auc) > height(cohort.peak)):
                cohort.peak = auc
        if auc := audit.highest():
            self.top.mark(column, height(auc))
        if len(self._known) > len(self._current) + 2 * MOST_ROWS:
            for cohort in self._ranked(current=False)[MOST_ROWS:]:
                del self._known[cohort.label]
                self._evicted = True

    def rows(self) -> list[Cohort]:
        """In order of appearance, with `recent` and `all` last."""
        current = self._ranked(current=True)
        others = [*current[_ROWS_FOR_CURRENT:], *self._ranked(current=False)]
        ranked = current[:_ROWS_FOR_CURRENT] + sorted(others, key=Cohort.rank, reverse=True)
        shown = {cohort.label for cohort in ranked[:MOST_ROWS]}
        labels = [label for label in self._known if label in shown]
        return [self._known[label] for label in (*labels, RECENT, ALL) if label in self._known]

    @property
    def incomplete(self) -> bool:
        """Whether `rows` leaves any out."""
        return self._evicted or len(self.rows()) < len(self._known)

    @property
    def any_retired(self) -> bool:
        return self._evicted or bool(self._ranked(current=False))

    def _new(self, label: str) -> Cohort:
        return self._known.setdefault(label, Cohort(label, self._earlier.pop(label, None)))

    def _ranked(self, *, current: bool) -> list[Cohort]:
        chosen = (
            cohort
            for label, cohort in self._known.items()
            if label not in (ALL, RECENT) and (label in self._current) == current
        )
        return sorted(chosen, key=Cohort.rank, reverse=True)

    def _halve(self) -> None:
        self.stride *= 2
        for cohort in (self.top, *self._known.values()):
            cells, cohort.cells = cohort.cells, {}
            for column, cell in cells.items():
                cohort.mark(column // 2, cell)
