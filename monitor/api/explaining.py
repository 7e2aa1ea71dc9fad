"""Explains the newest audit of a user's own loop, from what its folder holds."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from ...streams.columns.cells import as_piece
from ...streams.errors import InputError
from ...streams.run.folder import RunFolder
from ..alerts.settings import AlertSettings
from ..explain.from_pool import ScoredPool
from ..explain.result import Explanation
from ..history.history import History
from ..settings import MonitorSettings
from .handover import SERIAL
from .options import OWN_LOOP
from .record_store import open_record_store
from .stored_records import StoredRecords

_REPLACED = (
    "The table was replaced after this audit, so only its features and attributes are known."
)


def explain_own_loop(
    run: RunFolder, history: History, *, by: Iterable[str] = (), ids: bool = False
) -> Explanation:
    own, monitor = run.config[OWN_LOOP], MonitorSettings.model_validate(run.config["monitor"])
    if (found := history.scored_pool(monitor.pool)) is None:
        raise InputError(
            "there is nothing to explain: the run has no audit yet, or an earlier release made its "
            "newest and stored no scores. Call audit(model) first."
        )
    scored = ScoredPool.of(replace(found[1], unit_records=monitor.unit_records), found[0])
    with open_record_store(run.path) as store:
        stored = StoredRecords.read(store)
    columns, features = _columns(scored, stored)
    labels = (each.name for each in stored.layout.targets)
    if not own["cohort"]:
        columns.setdefault("cohort", scored.cohorts())
    for private in (stored.form.label, own["id"], own["group"], own.get("text"), SERIAL, *labels):
        columns.pop(private, None)
    alerts, kind = AlertSettings.model_validate(run.config["alerts"]), scored.scores.model or ""
    scored.note_releases(history.audit(), alerts.budget)
    seen = [name for name in features if name in columns]
    return scored.explain(columns, seen, alerts, kind, by=by, ids=ids, label=stored.form.label)


def _columns(scored: ScoredPool, stored: StoredRecords) -> tuple[dict[str, Any], list[str]]:
    """With the names of those that the model sees."""
    records = scored.rows.records
    serials = records.attributes[SERIAL].astype(np.int64) if len(records) else []
    if not np.isin(serials, stored.note(SERIAL)).all():
        scored.notes.append(_REPLACED)
        features = scored.features([as_piece(stored.rows)])
        return scored.attributes() | features, list(features)
    raw = stored.raw(stored.places(records))
    flat = {f.name: raw[f.name] for f in raw.schema if not pa.types.is_nested(f.type)}
    # A list of numbers is known by its elements.
    elements = {}
    if any(feature.kind == "list" for feature in stored.layout.features):
        features = scored.features([as_piece(raw)])
        elements = {name: column for name, column in features.items() if name.endswith("]")}
    return elements | flat, [*stored.features, *elements]
