"""The probes of stable features in a run: when they are due, on which records, and their alerts."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...streams.batch import Array, Batch
from ...streams.dataset import Schema
from ...streams.formats import Format
from ...streams.seeds import derive_seed
from ..audit_settings import AuditSettings
from ..readings import ALL, Findings
from ..scene import Scene
from .alerts import ProbeAlerts
from .evaluation import TEST
from .suite import check_probes, run_probes
from .units import units_of
from .view import Part, View

FORMAT = Format()
_HEADLINES = ("generalization_gap", "mean_rank", "randomised_auc", "attribute_accuracy")


class StabilityWatch:
    """`evaluation` is the sample of each split. `state` is what `state()` gave before a restart."""

    def __init__(
        self,
        settings: AuditSettings,
        schema: Schema,
        evaluation: Mapping[str, Batch],
        state: Mapping[str, Any] | None,
    ) -> None:
        state = FORMAT.read(state, "the stored state of the probes")
        check_probes(settings.probes, schema)
        self._settings, self._schema, self._evaluation = settings, schema, evaluation
        self._audits: int = state.get("audits", 0)
        self.alerts = ProbeAlerts(settings.probes, settings.alerts.alpha, state.get("alerts"))

    def audit(
        self, scene: Scene, units: Array, findings: Findings, *, trained: bool, last: bool
    ) -> None:
        """`units` are the pool's. `trained` says that some window has been trained to its end."""
        self._audits += 1
        settings = self._settings.probes
        records = self._evaluation.get(TEST, scene.records)
        if not settings.every or (records.domain is None and not settings.named):
            self.alerts.update(findings, {}, settled=False)
        elif not scene.task.class_logits:
            for metric in _HEADLINES:
                findings.skip(metric, {}, "it needs class scores, which only classification has")
        elif last or self._audits % settings.every == 0:
            measures = run_probes(self._view(scene, units), findings)
            settled = trained and self._audits > self._settings.alerts.warmup
            self.alerts.update(findings, measures, settled=settled)
        else:
            for metric in _HEADLINES:
                reason = f"with probes.every = {settings.every}, they are not due at this audit"
                findings.skip(metric, {}, reason)
        self.alerts.report(findings)

    def state(self) -> dict[str, Any]:
        return FORMAT.write({"audits": self._audits, "alerts": self.alerts.state()})

    def _view(self, scene: Scene, units: Array) -> View:
        holdout, model, records = self._settings.holdout, scene.model, scene.records
        if holdout.settings.unit == "content":
            records = replace(records, group=units)
        pool = Part(records, units_of(records), lambda: scene.logits)[scene.cohorts[ALL]]
        member = scene.member[scene.cohorts[ALL]]
        parts = {split: Part.of(model, batch) for split, batch in self._evaluation.items()}
        seed = derive_seed(holdout.key, "probes")
        sides = pool[member], pool[~member]
        return View(model, self._schema, self._settings.probes, seed, *sides, parts)
