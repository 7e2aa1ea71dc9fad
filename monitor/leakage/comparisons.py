"""A sample's rows, arranged into the members and holdouts of each cohort."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...attacks.roc import Roc
from ...streams.batch import Array
from ..readings import ALL, RECENT
from .labels import cohort_label
from .sample import Sample

_HUGE = 1e290
_UNEVEN = 0.001


class UnitKeys:
    """31-bit hashes of units. A collision pairs two strangers, which barely moves a variance."""

    def __init__(self) -> None:
        self._known: dict[str, int] = {}

    def __call__(self, units: list[str]) -> Array:
        # Most of a pool stays from one audit to the next, so keep the last audit's hashes.
        known = self._known
        self._known = {unit: known.get(unit) or _hash(unit) for unit in units}
        return np.array([self._known[unit] for unit in units], np.int64)


def _hash(unit: str) -> int:
    digest = hashlib.blake2s(str(unit).encode(errors="surrogatepass"), digest_size=4).digest()
    return int.from_bytes(digest) >> 1


@dataclass(frozen=True)
class Counts:
    members: int
    holdouts: int


class Comparisons:
    """The part of an audit that is the same for every attack."""

    def __init__(self, sample: Sample, unit_keys: UnitKeys) -> None:
        self.member = np.asarray(sample.member, bool)
        self.slices = sample.slices
        self._keys = self._codes = None
        if sample.unit is not None:
            units = sample.unit.tolist()
            self._keys = unit_keys(units)
            if len(distinct := dict.fromkeys(units)) < len(units):
                numbers = {unit: number for number, unit in enumerate(distinct)}
                self._codes = np.array([numbers[unit] for unit in units]) * 2 + self.member

        named = {} if list(sample.cohorts) == [ALL] else sample.cohorts
        self.cohorts = {cohort_label(name): _rows(rows) for name, rows in named.items()}
        """Rows of the real cohorts, by label."""
        self.rows = dict(self.cohorts)
        """Rows of every reported cohort, `recent` and `all` included."""
        if sample.recent is not None:
            self.rows[RECENT] = _rows(sample.recent)
        self._cohort_of = np.full(len(self.member), -1 if sample.cohorts else 0)
        for number, rows in enumerate(sample.cohorts.values()):
            self._cohort_of[_rows(rows)] = number
        self.rows[ALL] = np.flatnonzero(self._cohort_of >= 0)
        self.aliases = _aliases(self.rows)
        """For `recent` and `all`, the cohort that has exactly the same rows, if one does."""
        self.counts = {label: self._count(rows) for label, rows in self.rows.items()}

    def sides(self, values: Array, rows: Array) -> tuple[Array, Array]:
        """One value for each member and each holdout among the rows."""
        values, rows = self._by_unit(values, rows)
        member = self.member[rows]
        return values[member], values[~member]

    def roc(self, scores: Array, rows: Array, *, keyed: bool = True) -> Roc | None:
        """The comparison of the rows that have a score; None if a side has none."""
        scores, rows = self._by_unit(scores, rows)
        member = self.member[rows]
        if member.all() or not member.any():
            return None
        if self._keys is None or not keyed:
            return Roc(scores[member], scores[~member])
        keys = self._keys[rows]
        return Roc(scores[member], scores[~member], (keys[member], keys[~member]))

    def uneven(self) -> bool:
        """Whether the share of members differs between cohorts by more than chance would make it.

        A score that only tells cohorts apart would then seem to tell members apart, once pooled.
        """
        counts = [self.counts[label] for label in self.cohorts]
        table = np.array([(c.members, c.holdouts) for c in counts if c.members + c.holdouts])
        if len(table) < 2 or not table.sum(0).all():
            return False
        from scipy.special import chdtrc

        expected = np.outer(table.sum(1), table.sum(0)) / table.sum()
        return bool(chdtrc(len(table) - 1, ((table - expected) ** 2 / expected).sum()) < _UNEVEN)

    def by_cohort(self, rows: Array) -> list[Array]:
        """The rows in groups, one for each real cohort that has any."""
        rows = rows[self._cohort_of[rows] >= 0]
        rows = rows[np.argsort(self._cohort_of[rows], kind="stable")]
        return np.split(rows, np.flatnonzero(np.diff(self._cohort_of[rows])) + 1)

    def _by_unit(self, values: Array, rows: Array) -> tuple[Array, Array]:
        """Each unit's mean over its rows that are not NaN, and one row that stands for it."""
        values = values[rows]
        known = ~np.isnan(values)
        if not known.all():
            values, rows = values[known], rows[known]
        if self._codes is None:
            return values, rows
        _, first, unit = np.unique(self._codes[rows], return_index=True, return_inverse=True)
        # Infinities of both signs within one unit would otherwise make its mean NaN.
        return np.bincount(unit, values.clip(-_HUGE, _HUGE)) / np.bincount(unit), rows[first]

    def _count(self, rows: Array) -> Counts:
        member = self.member[rows] if self._codes is None else np.unique(self._codes[rows]) & 1
        return Counts(int(member.sum()), len(member) - int(member.sum()))


def _rows(rows: Array) -> Array:
    return np.sort(np.asarray(rows, np.intp))


def _aliases(rows: Mapping[str, Array]) -> dict[str, str]:
    aliases = {}
    for label in (ALL, RECENT):
        others = (other for other in rows if other not in (label, RECENT))
        same = (other for other in others if np.array_equal(rows[other], rows[label]))
        if label in rows and (original := next(same, None)) is not None:
            aliases[label] = original
    return aliases
