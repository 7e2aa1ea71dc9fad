"""Attacks a stored snapshot on the records of its audit. It stores nothing."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ...learners.interfaces import LoadableModel, Model
from ...learners.settings import ReferenceSettings
from ...learners.snapshots.model_sets import LEARNER, MODEL, REFERENCES
from ...learners.snapshots.store import Manifest
from ...streams.dataset import Schema
from ...streams.errors import InputError, Outage, RunError
from ...streams.ingest.layout_file import stored_layout
from ...streams.run.run import Run
from ...streams.transport.evaluation import read_header
from ...streams.transport.stream import Stream
from ..attack_choice import AttackChoice
from ..audit_scores import AuditScores, ScoreKeeper
from ..audit_settings import AuditSettings
from ..history.history import History
from ..history.standing import TWO_RELEASES
from ..inspector import prior_margins
from ..measurer import Measurer
from ..pool.pool import Pool
from ..readings import Findings
from ..scene import References
from ..snapshot_models import SnapshotModels
from ..stability.settings import ProbeSettings
from .past_audit import DELETED, OutOfReach, PastAudit, cause_of
from .past_pools import PastPools, WrittenStream

_NO_PRIOR = "the model from before the records came is deleted or damaged"


@dataclass(frozen=True)
class Attacked:
    findings: Findings
    """Its verdict goes by the attacks that could be made."""
    pool: Pool
    scores: AuditScores
    lack: str | None
    """Why the records cannot stand for those of the audit."""
    unmade: dict[str, str]
    """Each attack that could not be made, and why."""


class PastSnapshots:
    """Attack them oldest first. `settings` are the run's own."""

    def __init__(
        self,
        run: Run,
        stream: Stream,
        history: History,
        settings: AuditSettings,
        references: ReferenceSettings,
        build: Callable[[Schema], LoadableModel],
    ) -> None:
        stream, monitor = WrittenStream(**vars(stream)), settings.monitor
        schema = read_header(stream).schema
        self._models = SnapshotModels(run.folder.path, references, partial(build, schema))
        # Read before the pool, so that a running monitor cannot leave the pool behind them.
        self.audits = {int(a.snapshot): PastAudit.of(a) for a in history.audits(original=True)}
        newest = history.resume(monitor.pool, schema)[1]
        newest = replace(newest, unit_records=monitor.unit_records, attributes=monitor.attributes)
        self._pools = PastPools(run, stream, newest, list(self.audits.values()))
        named = layout.classes if (layout := stored_layout(run.folder.path)) else ()
        self._schema = replace(schema, classes=(*named, *schema.classes[len(named) :]))
        quiet = monitor.model_copy(update={"probes": ()})
        self._settings = replace(settings, monitor=quiet, probes=ProbeSettings(every=0))
        self._priors: dict[int, float] = {}
        """By serial number, for the rows of the last pool."""
        self._releases: tuple[int, Any] = 0, None
        """The last window attacked, and the new records that have been pooled up to it."""

    def attack(self, snapshot: int, choice: AttackChoice, alpha: float) -> Attacked:
        """All of `choice` decide. `alpha` takes the place of the run's. Raises `OutOfReach`."""
        if (audit := self.audits.get(snapshot)) is None:
            raise OutOfReach(DELETED)
        with self._reading(snapshot):
            manifest = self._models.manifest(snapshot)
        if manifest.checksums.get(manifest.model_file(MODEL)) != audit.checksum:
            raise OutOfReach("the stored weights are not those that were audited")
        past = self._pools.at(audit)
        pool = self._with_priors(past.pool, manifest, audit, everywhere=choice.needs_prior)
        with self._reading(snapshot):
            model = self._models.model(manifest)
        references, lost = self._references(manifest)
        measure = partial(self._measure, audit, pool, model, references, alpha)

        findings, scores, state = measure(choice)
        made = [name for name in choice.attacks if findings.select("mia_auc", attack=name)]
        if scores is None or "loss" not in made:
            raise OutOfReach(past.lack or _failure(findings, "model", "statistics"))
        first = not self._before(audit.window, manifest, audit)
        unmade = {
            name: _why_unmade(findings, choice, name, lost)
            for name in choice.attacks
            if name not in made and not (first and choice.attacks[name].prior)
        }
        assert pool.rows is not None
        uncompared = np.isnan(pool.rows.prior[pool.recent]).all()
        if self._settings.alerts.two_releases and uncompared and not first:
            unmade[TWO_RELEASES] = _NO_PRIOR
        if len(made) < len(choice.attacks):
            # Or an attack that merely failed would take a pass away for good.
            primary = choice.primary if choice.primary in made else "loss"
            findings, scores, state = measure(
                AttackChoice({name: choice.attacks[name] for name in made}, primary)
            )
            assert scores is not None
        self._releases = audit.window, state["releases"]
        if past.gone:
            findings.warnings.append(
                f"{past.gone:,} of the audited units are no longer stored, so the reaudit could "
                "not look at them."
            )
        return Attacked(findings, pool, scores, past.lack, unmade)

    def _measure(
        self,
        audit: PastAudit,
        pool: Pool,
        model: Model,
        references: References,
        alpha: float,
        choice: AttackChoice,
    ) -> tuple[Findings, AuditScores | None, dict[str, Any]]:
        assert pool.rows is not None
        # The warm-up keeps it from becoming its own baseline.
        alerts = self._settings.alerts.model_copy(update={"alpha": alpha, "warmup": 1})
        choice = replace(choice, deciding=tuple(choice.attacks))
        settings = replace(self._settings, alerts=alerts, attack_choice=choice)
        # No earlier audit says which cohorts the new attacks would suspect, so all get copies.
        state = {"suspects": [pool.window, list(pool.cohorts)]}
        if audit.window - self._releases[0] <= 1:
            state["releases"] = self._releases[1]
        measurer, keeper = (
            Measurer(settings, self._schema, None, {}, state),
            ScoreKeeper(references),
        )
        findings, caveats = Findings(str(audit.snapshot)), [audit.caveat] if audit.caveat else []
        found = measurer.measure(
            findings, pool, model, keeper.references, end_of_window=True, caveats=caveats
        )
        stamp = findings.snapshot, self._schema, pool.rows.serial
        return findings, keeper.kept(*stamp, found.evidence, found.scores), measurer.state()

    def _references(self, manifest: Manifest) -> tuple[References, str | None]:
        """With the reason, if they are lost."""
        if not self._models.settings.count:
            return References(), None
        if not REFERENCES.store(self._models.run).has(manifest.number):
            return References(), "the references' snapshot is not stored"
        try:
            with self._reading(manifest.number):
                return self._models.references(manifest), None
        except OutOfReach as error:
            return References(), str(error)

    def _with_priors(
        self, pool: Pool, manifest: Manifest, audit: PastAudit, *, everywhere: bool
    ) -> Pool:
        """Release 0.1 seldom stored them, and a pool that is read from the log has none."""
        assert pool.rows is not None
        rows, known = pool.rows, self._priors
        prior = np.array([known.get(serial, math.nan) for serial in rows.serial.tolist()])
        prior = np.where(np.isnan(rows.prior), prior, rows.prior)
        last = rows.window == rows.window.max(initial=0)
        wanted = last & self._settings.alerts.two_releases | everywhere
        wanted &= np.isnan(prior)
        for window in np.unique(rows.window[wanted]).tolist():
            came, number = wanted & (rows.window == window), self._before(window, manifest, audit)
            if not number:
                continue
            # A trainer's older model may also refuse newer records.
            with suppress(OutOfReach, InputError), self._reading(number):
                model = self._models.model(self._models.manifest(number))
                prior[came] = prior_margins(pool.task, model, rows.records[came])
        self._priors = dict(zip(rows.serial.tolist(), prior.tolist(), strict=True))
        return replace(pool, rows=replace(rows, prior=prior))

    def _before(self, window: int, manifest: Manifest, audit: PastAudit) -> int:
        """The last snapshot that had not trained on a window, or 0."""
        if audit.bookmark is None:
            return manifest.end_of(window - 1) if window > 1 else 0
        return max((n for n, each in self.audits.items() if each.window < window), default=0)

    @contextmanager
    def _reading(self, snapshot: int) -> Iterator[None]:
        try:
            yield
        except Outage:
            raise
        except RunError as error:
            deleted = not LEARNER.store(self._models.run).has(snapshot)
            cause = "the model was deleted, perhaps by retention.snapshots"
            raise OutOfReach(cause if deleted else cause_of(error)) from error


def _why_unmade(findings: Findings, choice: AttackChoice, name: str, lost: str | None) -> str:
    attack = choice.attacks[name]
    if lost and (attack.offline or attack.online):
        return lost
    otherwise = _NO_PRIOR if attack.prior else "it gave no scores"
    probes = f"attack:{name}", *["references"] * bool(attack.offline or attack.online)
    return _failure(findings, *probes, otherwise=otherwise)


def _failure(findings: Findings, *probes: str, otherwise: str = "too few records are left") -> str:
    starts = tuple(f"The probe {probe} failed" for probe in probes)
    told = (f"t{warning[1:]}" for warning in findings.warnings if warning.startswith(starts))
    return next(told, otherwise).removesuffix(".")
