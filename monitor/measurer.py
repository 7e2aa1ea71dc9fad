"""All the measurements of one model on a pool. Nothing here reads or writes a run folder."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..attacks.evidence import Evidence
from ..attacks.scores import loss_of
from ..learners.federated.shards import clients_of
from ..learners.interfaces import Model
from ..streams.batch import Array, Batch
from ..streams.dataset import Schema
from ..streams.tasks import task_of
from .alerts.judge import Judge
from .alerts.misuse import doubts_of
from .attempts import attempt
from .audit_settings import AuditSettings
from .drift.trends import Trends
from .drift.watch import DriftWatch
from .leakage.releases import Releases
from .learner_checks.watch import LearnerWatch
from .pool.interim import NOT_DUE, Interim, as_interim, mark_interim
from .pool.pool import ACTIVE_COHORTS, Pool
from .pool.slices import sample_of
from .probes import load_probes
from .probes.copies import copies
from .probes.evidence import try_evidence, with_perturbations
from .probes.perturbations import AskPerturbed
from .probes.protocols import protocols
from .readings import ALL, RECENT, Findings, Verdict
from .scene import References, Scene
from .snapshot_models import SnapshotTrail
from .stability.watch import StabilityWatch


@dataclass(frozen=True)
class Measured:
    """What an audit knows besides its findings."""

    pool: Pool
    """As far as it was audited."""
    evidence: Evidence | None
    scores: Mapping[str, Array]
    """Of each attack, for every row of that pool."""
    candidate: dict[str, Any] | None
    """What would make this audit the baseline, if it is large enough."""


class Measurer:
    """Each measurement follows on the one before: alerts last, and error budgets are spent.

    `tests` are for the uniform and additive protocols, `evaluation` for the stability probes.
    `state` is what `state()` gave, or empty to begin anew.
    """

    def __init__(
        self,
        settings: AuditSettings,
        schema: Schema,
        tests: Batch | None,
        evaluation: Mapping[str, Batch],
        state: Mapping[str, Any],
    ) -> None:
        self._settings, self.schema, self._tests = settings, schema, tests
        self._probes = load_probes(settings.monitor.probes)
        self._met: set[str] = set(state.get("met", ()))
        rules, promised = (settings.alerts, settings.attack_choice.primary), settings.dp.enabled
        self.judge = Judge(*rules, coins=True, promised=promised, state=state.get("auditor"))
        self.drift = DriftWatch(settings.drift, state.get("drift"), schema)
        self.stability = StabilityWatch(settings, schema, evaluation, state.get("stability"))
        self._learner = LearnerWatch(settings, schema, state.get("learner"))
        self._trends = Trends(state.get("trends"))
        self._releases = Releases(state.get("releases"))
        self._interim = Interim(settings.monitor.interim_pool, state.get("interim"))
        self._had: set[str] = set(state.get("had", ()))
        self._suspects: list[Any] = state.get("suspects", [0, []])
        """A window, and the cohorts that leaked when it came. All its audits ask about the same."""
        self._choice, first = settings.attack_choice, self.judge.first_attacks
        self._choice = self._choice.as_in_the_first_release() if first else self._choice
        self._two_releases = settings.alerts.two_releases and not first

    @property
    def needs_prior(self) -> bool:
        return self._two_releases or self._choice.needs_prior

    @property
    def _perturbs(self) -> bool:
        return self._settings.monitor.perturbations != 0 and not self.schema.text

    def meet(self, cohorts: tuple[str, ...]) -> None:
        """From now on, the additive protocol takes the test records of these cohorts too."""
        if self._tests is not None and self._tests.cohort is not None:
            self._met |= set(cohorts) & set(self._tests.cohort)

    def measure(
        self,
        findings: Findings,
        pool: Pool,
        model: Model,
        references: References,
        *,
        end_of_window: bool,
        last: bool = False,
        trail: SnapshotTrail | None = None,
        amend_drift: Callable[[Findings], None] | None = None,
        ask: AskPerturbed | None = None,
        new: Array | None = None,
        doubts: Sequence[str] = (),
        caveats: Sequence[str] = (),
    ) -> Measured:
        """Fill in `findings`, for a model that has trained on the pool's members.

        `ask` is for a model that takes records in another form than the pool's. `new` marks the
        pool's rows that the last window brought, if it has others too. `doubts` and `caveats` are
        those of a `Sample`.
        """
        whole = pool
        if units := self._interim.advance(pool.window, end_of_window=end_of_window, last=last):
            pool = pool.thinned(units)
        thinned = pool is not whole
        settings, choice, rows = self._settings, self._choice, pool.rows
        assert rows is not None, "audit before any window"
        cohorts = pool.core | {RECENT: pool.recent, ALL: np.concatenate(list(pool.core.values()))}
        scene = Scene(model, rows.records, rows.member, cohorts, task_of(self.schema))
        findings.details["cohort"] = pool.cohorts[-1]
        findings.add("references", {}, len(references))

        drifting: list[str] = []
        attempt("drift", findings, lambda: drifting.extend(self.drift.report(findings)))
        if amend_drift is not None:
            amend_drift(findings)
        evidence = try_evidence(scene, rows, references, settings, findings)
        scores, moment = {}, {"end_of_window": end_of_window, "drifting": drifting}
        if evidence is not None:
            if "learned" in choice.attacks and end_of_window and self._perturbs:
                if self._suspects[0] != pool.window:
                    self._suspects = [pool.window, list(self.judge.leaking)]
                chosen = pool.newest(self._suspects[1])
                evidence = with_perturbations(evidence, scene, chosen, settings, findings, ask)
            moment["complete"] = self._complete(evidence, findings)
            scores = choice.run(evidence, rows.member, findings)
            moment["losses"] = loss_of(scene.margins)
            members = scene.logits[rows.member], rows.records.y[rows.member]
            doubts = (*doubts_of(scene.task, *members), *doubts)
            findings.warnings += scene.task.warnings(scene.logits)
            if self._two_releases:
                came = np.equal(rows.window, pool.window) if new is None else new
                self._releases.add(pool.window, evidence, rows.member, rows.priority, came)
        wanted = "learned" in scores and self._perturbs
        unperturbed = wanted and evidence is not None and evidence.perturbed is None
        judged = self._decide(findings, pool, scores, doubts, caveats, moment, unperturbed, thinned)
        if trail is not None:
            self._learner.audit(findings, trail, pool, scores, last=last)

        probes = self._probes | {"copies": partial(copies, copied=rows.copied)}
        if self._tests is not None and units:
            findings.skip("protocol_auc", {}, NOT_DUE)
        elif self._tests is not None:
            probes["protocols"] = partial(protocols, tests=self._tests, met=self._met)
        for name, probe in probes.items():
            attempt(name, findings, partial(probe, scene, findings))
        if thinned:
            self.stability.alerts.report(findings)
            mark_interim(findings)
            return Measured(pool, evidence, scores, None)
        trained = end_of_window or pool.window > 1
        self.stability.audit(scene, rows.unit, findings, trained=trained, last=last)
        attempt("trends", findings, partial(self._trends.report, findings, choice.primary))

        candidate = self.judge.candidate() if judged else None
        if candidate is not None:
            candidate["ranks"] = self.stability.alerts.candidate()
        return Measured(pool, evidence, scores, candidate)

    def accept_baseline(self, candidate: Mapping[str, Any], reason: str) -> None:
        self.judge.accept_baseline(candidate, reason)
        self.stability.alerts.accept_baseline(candidate.get("ranks", {}))

    def state(self) -> dict[str, Any]:
        return {
            "met": sorted(self._met),
            "auditor": self.judge.state(),
            "learner": self._learner.state(),
            "releases": self._releases.state(),
            "interim": self._interim.state(),
            "had": sorted(self._had),
            "suspects": self._suspects,
            "drift": self.drift.state(),
            "trends": self._trends.state(),
            "stability": self.stability.state(),
        }

    def _complete(self, evidence: Evidence, findings: Findings) -> bool:
        """Whether the attacks have all that they had before, which may be what found a leak."""
        have = {name for name in ("offline", "perturbed") if getattr(evidence, name) is not None}
        self._had |= have
        if "offline" in self._had - have and self.judge.leaking:
            findings.warnings.append("Alerts on the budgets cannot end without a reference model.")
        unwanted = set() if self._perturbs else {"perturbed"}
        return self._had - unwanted <= have

    def _decide(
        self,
        findings: Findings,
        pool: Pool,
        scores: Mapping[str, Array],
        doubts: Sequence[str],
        caveats: Sequence[str],
        moment: Mapping[str, Any],
        unperturbed: bool,
        thinned: bool,
    ) -> bool:
        """`moment` holds keywords of `Judge.audit`."""
        settings, clients = self._settings, None
        if settings.federation.enabled and pool.rows:
            clients = clients_of(pool.rows.records, settings.holdout, settings.federation)
        task = task_of(self.schema)
        sample, warnings = sample_of(pool, task, settings.monitor, clients, sliced=not thinned)
        sample = replace(
            sample,
            doubts=(*doubts, *sample.doubts),
            caveats=tuple(caveats),
            share=settings.holdout.settings.share,
            uncompared=self._releases.missed,
            unperturbed=unperturbed,
        )
        sample = as_interim(sample) if thinned else sample
        if held := set(self.judge.leaking).intersection(pool.cohorts[:-ACTIVE_COHORTS]):
            unchosen = [rows for name, rows in pool.core.items() if name not in held]
            sample = replace(sample, unchosen=np.concatenate(unchosen))
        findings.warnings += warnings

        def judge() -> None:
            releases = self._releases.report(findings) if self._two_releases else None
            deciding = self._choice.deciding
            self.judge.audit(
                findings, sample, scores, deciding=deciding, releases=releases, **moment
            )

        if attempt("statistics", findings, judge):
            return True
        primary = self._choice.primary
        findings.verdict = Verdict("inconclusive", "The statistics failed.", primary, weak=True)
        return False
