"""What an audit adds when the learner is private or federated. Any other run has none of it."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from ...learners.snapshots.model_sets import MODEL
from ...streams.batch import Array
from ...streams.dataset import Schema
from ..attempts import attempt
from ..audit_settings import AuditSettings
from ..pool.pool import Pool
from ..readings import Findings
from ..snapshot_models import SnapshotTrail
from .dp_games import games_of
from .dp_promise import DpPromise
from .federated_clients import report_own_models, report_round


class LearnerWatch:
    """`state` is what `state()` gave before a restart."""

    def __init__(
        self, settings: AuditSettings, schema: Schema, state: Mapping[str, Any] | None
    ) -> None:
        self._settings, self._schema = settings, schema
        self._promise = DpPromise(state) if settings.dp.enabled else None

    def audit(
        self,
        findings: Findings,
        trail: SnapshotTrail,
        pool: Pool,
        scores: Mapping[str, Array],
        *,
        last: bool,
    ) -> None:
        settings, manifest = self._settings, trail.manifest
        if settings.federation.enabled:
            report_round(findings, manifest.facts[MODEL])
        if settings.federation.keep_models and settings.monitor.slices:
            own = partial(report_own_models, findings, settings, trail, pool)
            attempt("client_models", findings, own)
        if self._promise is not None:
            games = partial(games_of, settings, self._schema, trail, pool, scores)
            windows = manifest.window - (not manifest.end_of_window)
            self._promise.audit(findings, manifest.facts[MODEL], games, windows=windows, last=last)

    def state(self) -> dict[str, Any] | None:
        return None if self._promise is None else self._promise.state()
