"""A river model, taught one record at a time in the stream's order."""

from collections.abc import Iterator, Mapping
from typing import Any

from ...streams.batch import Batch
from ...streams.dataset import Schema
from ...streams.seeds import derive_seed
from ...streams.tasks import task_of
from ..interfaces import PICKLE
from ..settings import LearnerSettings
from .pipeline import build_pipeline, dump_pipeline, load_pipeline
from .rows import rows_of


class RiverLearner:
    def __init__(
        self, settings: LearnerSettings, schema: Schema, key: bytes, signing_key: bytes
    ) -> None:
        self._settings, self._schema, self._signing_key = settings, schema, signing_key
        seed = derive_seed(key, "river") % 2**32  # the range that every seeded library takes
        self._store(build_pipeline(settings.model, schema, seed))

    def begin(self) -> None:
        pass

    def learn(self, records: Batch, window: int, first_epoch: int) -> Iterator[float | None]:
        """Yields no loss: that would take a prediction for every record, and double the work."""
        labels = task_of(self._schema).training_targets(records.y).tolist()
        for _ in range(first_epoch, self._settings.epochs + 1):
            # Always from the stored form, as after a restart: pickling may reorder a set.
            pipeline = load_pipeline(self._settings.model, self._stored, self._signing_key)
            learn_one = pipeline.learn_one
            for row, label in zip(rows_of(records.x, self._schema), labels, strict=True):
                learn_one(row, label)
            self._store(pipeline)
            yield None

    def facts(self) -> dict[str, Any]:
        return {}

    def snapshot(self) -> dict[str, bytes]:
        return {PICKLE: self._stored}

    def restore(self, parts: Mapping[str, bytes]) -> None:
        stored = parts.get(PICKLE, b"")
        # Loaded here too, so that a bad file is refused while its name is known.
        load_pipeline(self._settings.model, stored, self._signing_key)
        self._stored = stored

    def _store(self, pipeline: object) -> None:
        self._stored = dump_pipeline(self._settings.model, pipeline, self._signing_key)
