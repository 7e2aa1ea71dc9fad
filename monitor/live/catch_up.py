"""Brings the pool up to a snapshot, and no further: a record not yet trained on is no member."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ...learners.interfaces import Model
from ...learners.snapshots.model_sets import LEARNER
from ...learners.snapshots.store import Damaged, Manifest
from ...streams.batch import Batch
from ...streams.errors import InputError
from ...streams.run.run import Run
from ...streams.transport.stream import Stream
from ...streams.transport.windows import follow_plan
from ..inspector import Inspector
from ..pool.pool import ACTIVE_COHORTS
from ..readings import Findings
from ..snapshot_models import SnapshotModels
from .damaged_snapshots import DamagedSnapshots

CatchUp = Callable[[Manifest], dict[str, Any]]
"""Admits what a snapshot has trained on, and gives details to store with its audit."""


def planned(
    stream: Stream, inspector: Inspector, models: SnapshotModels, damage: DamagedSnapshots
) -> CatchUp:
    """For privdrift's own learner, which posts its windows."""
    plan = follow_plan(stream, inspector.window + 1)

    def catch_up(manifest: Manifest) -> dict[str, Any]:
        while (done := inspector.window) < manifest.window:
            prior = _prior(models, manifest.end_of(done), damage) if done else None
            inspector.admit(next(plan)[1], prior)
        return {}

    return catch_up


def published(
    run: Run,
    stream: Stream,
    inspector: Inspector,
    models: SnapshotModels,
    damage: DamagedSnapshots,
    last: Findings | None,
) -> CatchUp:
    """For another trainer, whose snapshots say how far it has read. `last` is the last audit."""
    from ...learners.external.publishing import source_of
    from ...streams.ingest.trainer_windows import Bookmark, next_stretch

    mark = Bookmark.parse(last.details["bookmark"]) if last else Bookmark()
    before = int(last.snapshot) if last else None

    def catch_up(manifest: Manifest) -> dict[str, Any]:
        nonlocal mark, before
        bound = source_of(LEARNER.store(run.folder.path), manifest)
        windows, count, mark = next_stretch(stream, run.holdout, mark, bound, run.window.size)
        prior = _prior(models, before, damage) if before else None
        for records in in_cohorts(windows, inspector.window + 1, count):
            inspector.admit(records, prior if prior and _can_score(prior, records) else None)
        before = manifest.number
        return {"window": inspector.window, "offsets": manifest.position, "bookmark": mark.state()}

    return catch_up


def in_cohorts(windows: Iterable[Batch], first: int, count: int) -> Iterator[Batch]:
    """A trainer's `count` windows from number `first` on, each with a cohort if it names none."""
    for records, name in zip(windows, _cohorts(first, count), strict=True):
        named = records.cohort is not None
        yield records if named else replace(records, cohort=np.full(len(records), name, object))


def _prior(models: SnapshotModels, number: int, damage: DamagedSnapshots) -> Model | None:
    try:
        return models.model(models.manifest(number))
    except Damaged as fault:
        loss = f"What the model learned after snapshot {number} is not compared with that snapshot"
        damage.note(loss, fault)
        return None


def _cohorts(first: int, count: int) -> list[str]:
    """Each window's cohort. Neighbours share one if the pool would otherwise drop some unseen.

    >>> _cohorts(3, 2), _cohorts(1, 9)[:3]
    (['window-3', 'window-4'], ['windows-1-2', 'windows-1-2', 'window-3'])
    """
    names = []
    for part in np.array_split(np.arange(first, first + count), ACTIVE_COHORTS):
        for window in part:
            names.append(f"windows-{part[0]}-{part[-1]}" if len(part) > 1 else f"window-{window}")
    return names


def _can_score(model: Model, records: Batch) -> bool:
    """An older model may fail on newer records, which must not keep its successor from an audit."""
    try:
        scores = model.scores(records.x)
    except InputError:
        return False
    return not (np.isnan(scores) | np.isposinf(scores)).any()
