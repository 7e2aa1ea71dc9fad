"""The cohorts and domains of a user's own data, counted and checked before any record is sent."""

from collections import Counter
from collections.abc import Collection
from itertools import groupby, islice

from ...batch import Batch
from ...columns.cells import class_order
from ...columns.limits import MAX_DOMAINS
from ...dataset import DataSettings
from ...errors import InputError, suggestion
from ...tables.names import fold
from ...tables.source import Source, quoted
from .targets import Targets

MAX_COHORTS = 10_000
_SMALLEST_MEAN_COHORT = 10
_SHOWN = 8


class CohortCounts:
    def __init__(self, settings: DataSettings) -> None:
        self._settings, self._source = settings, Source(str(settings.path))
        self._targets = Targets(settings)
        self.tests: Counter[str] = Counter()
        """Labelled records of each target domain."""
        self.runs = 0
        """Stretches of training records that have one cohort."""
        self._last: str | None = None
        self._cohorts: Counter[str] = Counter()
        self._sources: set[str] = set()
        self._aside: set[str] = set()

    def add(self, batch: Batch) -> None:
        aside = self._targets.holds(batch)
        if batch.domain is not None and len(self._sources) <= MAX_DOMAINS:
            self._sources.update(batch.domain[~aside])
            self._aside.update(batch.domain[aside])
            self.tests.update(batch.domain[aside & batch.labelled])
        if batch.cohort is not None:
            self._cohorts.update(cohorts := batch.cohort[~aside].tolist())
            for name, _ in groupby(cohorts):
                self.runs, self._last = self.runs + (name != self._last), name
            if len(self._cohorts) > MAX_COHORTS:
                raise self._too_many_cohorts()

    def cohorts(self) -> Counter[str]:
        """Each one's training records, in order of appearance."""
        sizes = self._cohorts
        if len(sizes) > 50 and sizes.total() < _SMALLEST_MEAN_COHORT * len(sizes):
            raise self._too_many_cohorts()
        return sizes

    def sources(self) -> tuple[str, ...]:
        """The domains that train, if there are few enough to list. Checks the targets."""
        if self._targets.given and (fault := self._fault_of_targets()):
            raise self._source.fault(fault, column=self._settings.domain)
        return class_order(self._sources) if len(self._sources) <= MAX_DOMAINS else ()

    def sentences(self) -> list[str]:
        if not self.tests:
            return []
        return [
            f"Domains that train: {_some(self.sources())}. Targets, whose {self.tests.total():,} "
            f"records serve for evaluation only: {_some(self.tests)}."
        ]

    def _fault_of_targets(self) -> str | None:
        if len(self._sources) > MAX_DOMAINS:
            return f"with data.targets there may be {MAX_DOMAINS:,} domains. Name a coarser column."
        for folded, name in self._targets.given.items():
            if folded not in map(fold, self._aside):
                offer = suggestion(name, self._sources | self._aside)[:500]
                return f"no record has the domain {quoted(name)} of data.targets. {offer}"
            if folded not in map(fold, self.tests):
                return f"no record of the target {quoted(name)} has a label. Evaluation needs them."
        if not self._sources:
            return "data.targets lists every domain. Leave at least one to train on."
        return None

    def _too_many_cohorts(self) -> InputError:
        return self._source.fault(
            f"{self._cohorts.total():,} records fall into {len(self._cohorts):,} cohorts. Each "
            f"cohort is trained and audited apart, so there may be {MAX_COHORTS:,} at most, of "
            f"{_SMALLEST_MEAN_COHORT} records or more on average. Choose a coarser column or "
            "period; a column of people belongs in --group.",
            column=self._settings.cohort or self._settings.time,
        )


def _some(names: Collection[str]) -> str:
    more = f" and {len(names) - _SHOWN:,} more" if len(names) > _SHOWN else ""
    return ", ".join(map(quoted, islice(names, _SHOWN))) + more
