"""Takes in windows and audits models. It knows nothing of logs, snapshots or servers."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..attacks.scores import loss_of
from ..learners.federated.shards import clients_of
from ..learners.interfaces import Model
from ..streams.batch import Array, Batch
from ..streams.dataset import Schema
from .alerts.judge import Judge
from .audit_settings import AuditSettings
from .drift.trends import Trends
from .drift.watch import DriftWatch
from .history.history import History
from .learner_checks.watch import LearnerWatch
from .pool.pool import ACTIVE_COHORTS, Pool
from .pool.slices import sample_of
from .probes import attempt, load_probes
from .probes.attacks import run_attacks, try_evidence
from .probes.copies import copies
from .probes.exports import export_files
from .probes.protocols import protocols
from .readings import ALL, RECENT, Findings, Verdict
from .scene import References, Scene, margins_of
from .snapshot_models import SnapshotTrail
from .stability.watch import StabilityWatch


class Inspector:
    """Goes on from the last commit of `history`. Nothing is stored until the next `audit` ends.

    `tests` are for the uniform and additive protocols, `evaluation` for the stability probes.
    """

    def __init__(
        self,
        settings: AuditSettings,
        schema: Schema,
        tests: Batch | None,
        history: History,
        evaluation: Mapping[str, Batch] | None = None,
    ) -> None:
        self._settings, self._schema, self._tests, self._history = settings, schema, tests, history
        self._probes = load_probes(settings.monitor.probes)
        state, self._pool = history.resume(settings.monitor.pool, schema)
        self._met: set[str] = set(state.get("met", ()))
        self._baselines: int = state.get("baselines", 0)
        rules, promised = (settings.alerts, settings.attack_choice.primary), settings.dp.enabled
        self._judge = Judge(*rules, coins=True, promised=promised, state=state.get("auditor"))
        self._learner = LearnerWatch(settings, schema, state.get("learner"))
        self._drift = DriftWatch(settings.drift, state.get("drift"))
        self._trends = Trends(state.get("trends"))
        self._stability = StabilityWatch(settings, schema, evaluation or {}, state.get("stability"))
        self._accept_baselines()

    @property
    def window(self) -> int:
        """The last one admitted."""
        return self._pool.window

    @property
    def pool(self) -> Pool:
        return self._pool

    @property
    def baseline_snapshot(self) -> str | None:
        return self._judge.baseline_snapshot

    @property
    def baseline_cohorts(self) -> tuple[str, ...]:
        """The one that received records last comes last."""
        return self._judge.baseline_cohorts

    @property
    def pinned(self) -> tuple[str, ...]:
        """Those that stay in the pool. Not all, or each new baseline would add to the last's."""
        return self.baseline_cohorts[-ACTIVE_COHORTS:]

    @property
    def rank_baselines(self) -> set[int]:
        return self._stability.alerts.baselines

    def adopt(self, pool: Pool, schema: Schema, merged: Mapping[str, Sequence[str]]) -> None:
        """Go on with a pool that the caller has advanced. `schema` may have gained classes.

        `merged` names, for any of its cohorts, those that have joined it since the baseline.
        """
        self._pool, self._schema, self._judge.merged = pool, schema, merged

    def name_classes(self, names: tuple[str, ...]) -> None:
        """Rename the first classes. A topic's model has outputs for labels still to come."""
        classes = (*names, *self._schema.classes[len(names) :])
        self._schema = replace(self._schema, classes=classes)

    def admit(self, records: Batch, prior: Model | None) -> None:
        """Take in the next window. `prior` is the model as it was before it trained on it."""
        self._accept_baselines()
        calibrate = self._settings.attack_choice.needs_prior
        self._pool = self._pool.admit(
            records,
            self._settings.holdout.roles(records),
            self.pinned,
            partial(margins_of, prior) if prior is not None and calibrate else None,
        )
        if self._tests is not None and self._tests.cohort is not None:
            self._met |= set(self._pool.cohorts) & set(self._tests.cohort)
        watched = records[:: math.ceil(len(records) / self._settings.drift.sample)]
        predicted = None if prior is None else prior.scores(watched.x).argmax(axis=1)
        self.watch(watched, predicted)

    def watch(self, sample: Batch, predicted: Array | None) -> None:
        """Show the drift signals part of a window, and the classes that a prior model gave it."""
        self._drift.observe(sample, predicted, self._schema.features, self._schema.categorical)

    def audit(
        self,
        findings: Findings,
        model: Model,
        references: References,
        *,
        end_of_window: bool,
        last: bool = False,
        trail: SnapshotTrail | None = None,
        amend_drift: Callable[[Findings], None] | None = None,
    ) -> None:
        """Fill in and store `findings`, for a model that has trained on every window admitted."""
        self._accept_baselines()
        settings, pool, rows = self._settings, self._pool, self._pool.rows
        assert rows is not None, "audit before any window"
        everyone = np.concatenate(list(pool.core.values()))
        cohorts = pool.core | {RECENT: pool.recent, ALL: everyone}
        scene = Scene(model, rows.records, rows.member, cohorts)
        findings.details["cohort"] = pool.cohorts[-1]
        findings.add("references", {}, len(references))

        drifting: list[str] = []
        attempt("drift", findings, lambda: drifting.extend(self._drift.report(findings)))
        if amend_drift is not None:
            amend_drift(findings)
        evidence = try_evidence(scene, rows, references, settings, findings)
        scores = (
            {}
            if evidence is None
            else run_attacks(settings.attack_choice, evidence, rows.member, findings)
        )
        losses = None if evidence is None else loss_of(scene.margins)
        judged = self._decide(findings, scores, losses, end_of_window, drifting)
        if trail is not None:
            self._learner.audit(findings, trail, pool, scores, last=last)

        probes = self._probes | {"copies": partial(copies, copied=rows.copied)}
        if self._tests is not None:
            probes["protocols"] = partial(protocols, tests=self._tests, met=self._met)
        for name, probe in probes.items():
            attempt(name, findings, partial(probe, scene, findings))
        trained = end_of_window or pool.window > 1
        self._stability.audit(scene, rows.unit, findings, trained=trained, last=last)
        attempt(
            "trends",
            findings,
            partial(self._trends.report, findings, settings.attack_choice.primary),
        )
        export_files(settings, findings, rows, everyone, self._schema, evidence, scores)

        candidate = self._judge.candidate() if judged else None
        if candidate is not None:
            candidate["ranks"] = self._stability.alerts.candidate()
        self._history.commit(findings, self._state(), pool, candidate)
        if pool.arrived:
            self._pool = replace(pool, arrived=frozenset())

    def _decide(
        self,
        findings: Findings,
        scores: dict[str, Array],
        losses: Array | None,
        end_of_window: bool,
        drifting: list[str],
    ) -> bool:
        settings, rows, clients = self._settings, self._pool.rows, None
        if settings.federation.enabled and settings.monitor.slices and rows:
            clients = clients_of(rows.records, settings.holdout, settings.federation)
        sample, warnings = sample_of(self._pool, self._schema.classes, settings.monitor, clients)
        findings.warnings += warnings
        judge = partial(self._judge.audit, end_of_window=end_of_window, drifting=drifting)
        if attempt("statistics", findings, partial(judge, findings, sample, scores, losses=losses)):
            return True
        primary = settings.attack_choice.primary
        findings.verdict = Verdict("inconclusive", "The statistics failed.", primary, weak=True)
        return False

    def _accept_baselines(self) -> None:
        for number, reason, candidate in self._history.baseline_requests(self._baselines):
            self._judge.accept_baseline(candidate, reason)
            self._stability.alerts.accept_baseline(candidate.get("ranks", {}))
            self._baselines = number

    def _state(self) -> dict[str, Any]:
        return {
            "met": sorted(self._met),
            "baselines": self._baselines,
            "auditor": self._judge.state(),
            "learner": self._learner.state(),
            "drift": self._drift.state(),
            "trends": self._trends.state(),
            "stability": self._stability.state(),
        }
