"""Takes in windows, audits models and stores the audits. It knows of no log, snapshot or server."""

import math
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..learners.interfaces import Model
from ..streams.batch import Array, Batch
from ..streams.dataset import Schema
from ..streams.tasks import Task
from .audit_scores import ScoreKeeper
from .audit_settings import AuditSettings
from .history.history import History
from .margins import margins_in, predictions_in
from .measurer import Measured, Measurer
from .pool.pool import ACTIVE_COHORTS, MOST_HELD, Pool
from .probes.exports import export_files
from .readings import OLDER, Findings
from .scene import References


class Inspector:
    """Goes on from the last commit of `history`. Nothing is stored until the next `audit` ends.

    `tests` and `evaluation` are as for `Measurer`.
    """

    def __init__(
        self,
        settings: AuditSettings,
        schema: Schema,
        tests: Batch | None,
        history: History,
        evaluation: Mapping[str, Batch] | None = None,
    ) -> None:
        self._settings, self._history = settings, history
        monitor = settings.monitor
        state, pool = history.resume(monitor.pool, schema)
        self.pool = replace(pool, unit_records=monitor.unit_records, attributes=monitor.attributes)
        self._baselines: int = state.get("baselines", 0)
        self._restored = partial(Measurer, settings, schema, tests, evaluation or {})
        self._measurer = self._restored(state)
        self._accept_baselines()

    @property
    def window(self) -> int:
        """The last one admitted."""
        return self.pool.window

    @property
    def baseline_snapshot(self) -> str | None:
        return self._measurer.judge.baseline_snapshot

    @property
    def baseline_cohorts(self) -> tuple[str, ...]:
        """The one that received records last comes last."""
        return self._measurer.judge.baseline_cohorts

    @property
    def pinned(self) -> tuple[str, ...]:
        """Those that stay in the pool. Not all, or each new baseline would add to the last's."""
        return *self.baseline_cohorts[-ACTIVE_COHORTS:], *self.held

    @property
    def held(self) -> tuple[str, ...]:
        """Those that stay because they leak: the first ones, since the newest stay anyway."""
        return tuple(name for name in self._measurer.judge.leaking if name != OLDER)[:MOST_HELD]

    @property
    def rank_baselines(self) -> set[int]:
        return self._measurer.stability.alerts.baselines

    def adopt(self, pool: Pool, schema: Schema, merged: Mapping[str, Sequence[str]]) -> None:
        """Go on with a pool that the caller has advanced. `schema` may have gained classes.

        `merged` names, for any of its cohorts, those that have joined it since the baseline.
        """
        self.pool, self._measurer.schema, self._measurer.judge.merged = pool, schema, merged

    def name_classes(self, names: tuple[str, ...]) -> None:
        """Rename the first classes. A topic's model has outputs for labels still to come."""
        schema = self._measurer.schema
        self._measurer.schema = replace(schema, classes=(*names, *schema.classes[len(names) :]))

    def admit(self, records: Batch, prior: Model | None) -> None:
        """Take in the next window. `prior` is the model as it was before it trained on it."""
        self._accept_baselines()
        calibrate = self._measurer.needs_prior
        self.pool = self.pool.admit(
            records,
            self._settings.holdout.roles(records),
            self.pinned,
            partial(prior_margins, self.pool.task, prior)
            if prior is not None and calibrate
            else None,
        )
        self._measurer.meet(self.pool.cohorts)
        watched = records[:: math.ceil(len(records) / self._settings.drift.sample)]
        outputs = None if prior is None else prior.scores(watched.x)
        predicted = None if outputs is None else predictions_in(self.pool.task, outputs, watched.y)
        self.watch(watched, predicted)

    def watch(self, sample: Batch, predicted: Array | None) -> None:
        """Show the drift signals part of a window, with `predictions_in` of a prior model."""
        schema = self._measurer.schema
        self._measurer.drift.observe(sample, predicted, schema.features, schema.categorical)

    def measure(
        self, findings: Findings, model: Model, references: References, **moment: Any
    ) -> Measured:
        """Fill in `findings` as `audit` would now, but store nothing, and change no later audit."""
        self._accept_baselines()
        apart = self._restored(deepcopy(self._measurer.state()))
        apart.schema, apart.judge.merged = self._measurer.schema, self._measurer.judge.merged
        return apart.measure(findings, self.pool, model, references, **moment)

    def audit(
        self,
        findings: Findings,
        model: Model,
        references: References,
        *,
        kind: str | None = None,
        **moment: Any,
    ) -> None:
        """Fill in and store `findings`, for a model that has trained on every window admitted.

        `kind` is the model's, for explanations. `moment` holds the keywords of `Measurer.measure`.
        """
        self._accept_baselines()
        measurer, pool, keeper = self._measurer, self.pool, ScoreKeeper(references)
        found = measurer.measure(findings, pool, model, keeper.references, **moment)
        seen = found.pool
        assert seen.rows is not None
        export_files(self._settings, findings, seen, measurer.schema, found.evidence, found.scores)
        state = measurer.state() | {"baselines": self._baselines}
        stamp = findings.snapshot, measurer.schema, seen.rows.serial
        scores = keeper.kept(*stamp, found.evidence, found.scores, kind)
        self._history.commit(findings, state, pool, found.candidate, scores)
        if pool.arrived:
            self.pool = replace(pool, arrived=frozenset())

    def _accept_baselines(self) -> None:
        for number, reason, candidate in self._history.baseline_requests(self._baselines):
            self._measurer.accept_baseline(candidate, reason)
            self._baselines = number


def prior_margins(task: Task, model: Model, records: Batch) -> Array:
    """An output that is no number costs only that record its earlier margin."""
    logits = model.scores(records.x)
    return np.where(np.isposinf(logits).any(axis=1), np.nan, margins_in(task, logits, records.y))
