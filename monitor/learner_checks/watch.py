"""What an audit adds when the learner is private or federated. Any other run has none of it."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from ...learners.snapshots.model_sets import MODEL
from ...streams.batch import Array
from ...streams.dataset import Schema
from ..audit_settings import Brief
from ..pool.pool import Pool
from ..probes import attempt
from ..readings import Findings
from ..snapshot_models import Trail
from .dp_games import trials_of
from .dp_promise import Promise
from .federated_clients import report_own_models, report_round


class LearnerWatch:
    """`state` is what `state()` gave before a restart."""

    def __init__(self, brief: Brief, schema: Schema, state: Mapping[str, Any] | None) -> None:
        self._brief, self._schema = brief, schema
        self._promise = Promise(state) if brief.dp.enabled else None

    def audit(
        self,
        findings: Findings,
        trail: Trail,
        pool: Pool,
        scores: Mapping[str, Array],
        *,
        last: bool,
    ) -> None:
        brief, manifest = self._brief, trail.manifest
        if brief.federation.enabled:
            report_round(findings, manifest.facts[MODEL])
        if brief.federation.keep_models and brief.monitor.slices:
            own = partial(report_own_models, findings, brief, trail, pool)
            attempt("client_models", findings, own)
        if self._promise is not None:
            trials = partial(trials_of, brief, self._schema, trail, pool, scores)
            windows = manifest.window - (not manifest.end_of_window)
            self._promise.audit(findings, manifest.facts[MODEL], trials, windows=windows, last=last)

    def state(self) -> dict[str, Any] | None:
        return None if self._promise is None else self._promise.state()
