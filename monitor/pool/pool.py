"""The audit pool: a bounded sample of each active cohort's members and holdouts.

Units are chosen by their priority alone, which is independent of the membership coin. The lowest
priorities stay, so the pool is a uniform sample however the records were spread over windows.
"""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...streams.batch import Array, Batch
from ...streams.holdout import Roles
from ...streams.tasks import Task
from ..readings import OLDER
from .fingerprints import Fingerprints

ACTIVE_COHORTS = 8
LEAST_UNITS = 200
"""Audited units at which a default cohort is complete: about what a baseline needs."""
MOST_HELD = 8
"""Cohorts that stay past their turn while they leak."""
MOST_RESERVED = 1000
"""Units that a slice may keep in a cohort for its own readings."""
FEWEST_MERGED = 20
"""Rows of a merged cohort that earn it a test. This keeps a long run to a few hundred."""


@dataclass(frozen=True, eq=False)
class Pooled:
    """Audited records and what is known of them, one a row, in the order of their arrival."""

    records: Batch
    serial: Array
    """The record's place in the stream."""
    window: Array
    cohort: Array
    unit: Array
    member: Array
    priority: Array
    content: Array
    copied: Array
    """Whether the same features were seen under another unit."""
    prior: Array
    """The margin under the last snapshot before the record arrived, or NaN."""

    def __len__(self) -> int:
        return len(self.serial)

    def __getitem__(self, rows: Array) -> "Pooled":
        return Pooled(*(getattr(self, f.name)[rows] for f in fields(self)))

    def followed_by(self, other: "Pooled") -> "Pooled":
        columns = ([getattr(p, f.name) for p in (self, other)] for f in fields(self)[1:])
        return Pooled(Batch.concat([self.records, other.records]), *map(np.concatenate, columns))


@dataclass(frozen=True, eq=False)
class Pool:
    size: int
    task: Task
    rows: Pooled | None = None
    cohorts: tuple[str, ...] = ()
    """The active ones. `OLDER` comes first, and the one that received records last comes last."""
    window: int = 0
    """The last one admitted."""
    seen: int = 0
    """Records of every role so far."""
    fingerprints: Fingerprints = field(default_factory=Fingerprints)
    arrived: frozenset[str] = frozenset()
    """Cohorts that have received records since the last audit, whether still active or not."""
    unit_records: int = 1000
    """A unit keeps one record more than this, which shows that it had too many."""
    attributes: tuple[str, ...] = ()
    """Those whose values are slices."""

    def admit(
        self,
        records: Batch,
        roles: Roles,
        pinned: Collection[str] = (),
        prior: Callable[[Batch], Array] | None = None,
        cohort: Array | None = None,
    ) -> "Pool":
        """The pool after the next window. `prior` is asked only about the records that stay.

        `cohort` says where each record is audited, if not in the cohort that it names.
        """
        window = self.window + 1
        cohort = records.cohort if cohort is None else cohort
        if cohort is None:
            cohort = np.full(len(records), self._default_cohort(), dtype=object)
        labelled = records.labelled  # the others never train, so they are on neither side
        # Nor do they open a cohort, which would push out one that has trained.
        named = cohort[labelled] if self.cohorts or labelled.any() else cohort
        arriving = list(dict.fromkeys(named[::-1]))[::-1]
        order = [name for name in self.cohorts if name not in arriving] + arriving
        own = [name for name in order if name != OLDER]
        active = tuple(name for name in own if name in own[-ACTIVE_COHORTS:] or name in pinned)
        active = (OLDER, *active) if len(active) < len(order) else active

        content, audited = records.content(), np.flatnonzero(roles.audited & labelled)
        rows = Pooled(
            records[audited],
            self.seen + audited,
            np.full(len(audited), window),
            *(c[audited] for c in (cohort, roles.unit, roles.member, roles.priority, content)),
            copied=np.zeros(len(audited), bool),
            prior=np.full(len(audited), np.nan),
        )
        rows = self.rows.followed_by(rows) if self.rows else rows
        left = np.fromiter((name not in active for name in rows.cohort), bool, len(rows))
        rows = replace(rows, cohort=np.where(left, OLDER, rows.cohort))
        prints = self.fingerprints.with_window(window, content[labelled], roles.priority[labelled])
        rows = replace(rows, copied=rows.copied | prints.copied(rows.content, rows.priority))
        seen, arrived = self.seen + len(records), self.arrived.union(arriving)
        pool = replace(self, rows=rows, cohorts=active, window=window, seen=seen)
        pool = replace(pool, fingerprints=prints, arrived=arrived)

        kept = [*pool.core.values(), pool.recent, *pool.reserves.values()]
        rows = rows[np.unique(np.concatenate(kept))]
        if prior is not None and (new := rows.window == window).any():
            rows.prior[new] = prior(rows.records[new])
        return replace(pool, rows=rows)

    def _default_cohort(self) -> str:
        """A new one for each window, unless the last is still too small to show anything."""
        if self.cohorts and self.rows is not None:
            units = np.unique(self.rows.priority[self.rows.cohort == self.cohorts[-1]])
            if len(units) < min(LEAST_UNITS, self.size):
                return self.cohorts[-1]
        return f"window-{self.window + 1}"

    @cached_property
    def core(self) -> dict[str, Array]:
        """The rows that stand for each active cohort."""
        return {name: self._lowest(rows, self.size) for name, rows in self._by_cohort.items()}

    @cached_property
    def recent(self) -> Array:
        """The rows that stand for the last window that brought any.

        Or a window of records that wait for their labels would end every doubt about the one
        before, with the model unchanged.
        """
        assert self.rows is not None
        last = self.rows.window == self.rows.window.max(initial=0)
        return self._lowest(np.flatnonzero(last), self.size)

    def newest(self, besides: Collection[str]) -> Array:
        """The rows of the last window, its cohort and those `besides`: up to `size` of each."""
        assert self.rows is not None
        cohorts = (rows for name, rows in self.core.items() if name in (self.cohorts[-1], *besides))
        groups = (
            rows[np.argsort(self.rows.priority[rows], kind="stable")]
            for rows in (self.recent, *cohorts)
        )
        return np.unique(np.concatenate([rows[: self.size] for rows in groups]))

    def thinned(self, units: int) -> "Pool":
        """With only so many units of each cohort that the last window did not reach."""
        assert self.rows is not None
        reached = {self.cohorts[-1], *self.rows.cohort[self.recent]}
        kept = [
            rows if name in reached else self._lowest(self.core[name], units)
            for name, rows in self._by_cohort.items()
        ]
        rows = np.sort(np.concatenate(kept))
        return self if len(rows) == len(self.rows) else replace(self, rows=self.rows[rows])

    @cached_property
    def reserves(self) -> dict[tuple[str, ...], Array]:
        """Rows kept so that a rare value has a slice. They would skew a cohort's own readings."""
        assert self.rows is not None
        records = self.rows.records
        strata = self.task.strata(records.y), len(self.task.strata_names)
        reserves = {("class",): self._reserve(*strata)}
        named = {("attribute", name): records.attributes.get(name) for name in self.attributes}
        for kind, values in {("domain",): records.domain, **named}.items():
            if values is not None:
                reserves[kind] = self._reserve(values, len(set(values)))
        if records.cohort is not None and len(self.merged):
            # Reserves too small for any test would only make the pool grow with every cohort.
            largest = np.unique(self.rows.priority, return_counts=True)[1].max()
            count = len(set(records.cohort[self.merged]))
            kept = self._reserve(records.cohort, count, fewest=FEWEST_MERGED / largest)
            reserves["cohort",] = np.intersect1d(kept, self.merged)
        return reserves

    @cached_property
    def merged(self) -> Array:
        """The rows of named cohorts that are audited only as a part of a larger one."""
        assert self.rows is not None
        named = self.rows.records.cohort
        return np.empty(0, int) if named is None else np.flatnonzero(named != self.rows.cohort)

    def _reserve(self, values: Array, count: int, fewest: float = 1) -> Array:
        share = min(MOST_RESERVED, self.size // max(1, count))
        cohorts = self._by_cohort.values() if share >= fewest else ()
        kept = (self._lowest(rows, share, each=values) for rows in cohorts)
        return np.concatenate([np.empty(0, int), *kept])

    @cached_property
    def _by_cohort(self) -> dict[str, Array]:
        assert self.rows is not None
        return {name: np.flatnonzero(self.rows.cohort == name) for name in self.cohorts}

    def _lowest(self, rows: Array, units: int, each: Array | None = None) -> Array:
        """Of `rows`, the records of the first `units` units by priority, for `each` value apart."""
        assert self.rows is not None
        priority, group = self.rows.priority[rows], np.zeros(len(rows), np.intp)
        if each is not None:
            codes: dict[Any, int] = {}
            group[:] = [codes.setdefault(value, len(codes)) for value in each[rows].tolist()]
        # Within a unit the content's hash decides, which favours neither early nor late records.
        order = np.lexsort((self.rows.content[rows].astype("S32"), priority, group))
        priority, group, starts = priority[order], group[order], np.ones(len(rows), bool)
        starts[1:] = (priority[1:] != priority[:-1]) | (group[1:] != group[:-1])
        unit = np.cumsum(starts) - 1
        rank = unit - unit[np.searchsorted(group, group)]
        within = np.arange(len(rows)) - np.flatnonzero(starts)[unit]
        return np.sort(rows[order[(rank < units) & (within <= self.unit_records)]])


def commonest(values: Array, rows: Array) -> list[tuple[Any, Array]]:
    """Each value's rows, commonest first."""
    found: dict[Any, list[int]] = {}
    for row, value in zip(rows.tolist(), values[rows].tolist(), strict=True):
        found.setdefault(value, []).append(row)
    sizes = Counter({value: len(rows) for value, rows in found.items()})
    return [(value, np.array(found[value])) for value, _ in sizes.most_common()]
