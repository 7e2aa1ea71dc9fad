"""All drift signals of one stream."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...streams.batch import Array, Batch
from ...streams.dataset import Schema
from ...streams.erasure.blanks import is_blank
from ...streams.errors import InputError
from ...streams.formats import Format
from ...streams.late import first_sights
from ...streams.tasks import task_of
from ...streams.tasks.classification import Classification
from ..readings import Findings
from .concept import ConceptDrift
from .outcomes import outcomes_of
from .prequential import Prequential
from .settings import DriftSettings
from .shift import ImageShift, LabelShift, TableShift, TextShift
from .upgrades import to_series

FORMAT = Format(to_series)


class DriftWatch:
    """Observes every window in stream order, and reports at every audit.

    >>> rng = np.random.default_rng(0)
    >>> watch = DriftWatch(DriftSettings())
    >>> for mean in (0, 0, 1):
    ...     watch.observe(Batch(rng.normal(mean, size=(500, 3)), rng.integers(2, size=500)), None)
    >>> watch.report(Findings("3"))
    ['data_drift']
    """

    def __init__(
        self,
        settings: DriftSettings,
        state: dict[str, Any] | None = None,
        schema: Schema | None = None,
    ) -> None:
        """The `schema` tells of another task than classification, and of text."""
        self._task = task = task_of(schema) if schema else Classification()
        self._text = bool(schema and schema.text)
        state = FORMAT.read(state, "the stored state of the drift signals")
        self._shape: list[int] | None = state.get("shape")
        self._concept = ConceptDrift(settings, state.get("concept"))
        self._labels = LabelShift(settings, state.get("labels"))
        self._labels.names = () if task.class_logits else task.strata_names
        self._table = TableShift(settings, state.get("table"))
        self._embedding = (TextShift if self._text else ImageShift)(settings, state.get("images"))
        self._prequential = Prequential(state.get("prequential"))

    def state(self) -> dict[str, Any]:
        """JSON values of bounded size, from which a new watch goes on identically."""
        fields = {
            "shape": self._shape,
            "concept": self._concept.state(),
            "labels": self._labels.state(),
            "table": self._table.state(),
            "images": self._embedding.state(),
            "prequential": self._prequential.state(),
        }
        return FORMAT.write(fields)

    def observe(
        self,
        records: Batch,
        predicted: Array | None,
        features: Sequence[str] = (),
        categorical: Sequence[int] = (),
    ) -> None:
        """Take in a sample of one window, in arrival order.

        `predicted` is from `predictions_in`, for a model that had not trained on the window.
        `features` and `categorical` are the schema's. Unlabelled records count for data drift only.
        """
        if (blank := is_blank(records)).all():
            return
        self._check(records, features)
        outcomes = outcomes_of(self._task, records, predicted)
        self._shape = list(records.x.shape[1:])
        if len(known := np.flatnonzero(outcomes.labelled & ~blank)):
            rows = _independent(records, known)
            if outcomes.errors is not None:
                self._prequential.observe(outcomes.strata[known], outcomes.errors[known])
                self._concept.observe(outcomes.errors[rows])
            self._labels.observe(outcomes.strata[rows])
        if not len(rows := _independent(records, np.flatnonzero(~blank & first_sights(records)))):
            return
        x = records.x if len(rows) == len(records) else records.x[rows]
        if self._embeds:
            self._embedding.observe(x)
        else:
            self._table.names = tuple(features) if x.ndim == 2 else ()
            self._table.categorical = tuple(categorical)
            self._table.observe(x.reshape(len(x), -1).astype(np.float32, copy=False))

    def report(self, findings: Findings) -> list[str]:
        """Add the standing readings and alerts to an audit, and return the kinds that fire."""
        self._prequential.report(findings, of_classes=self._task.class_logits)
        signals = (
            ("concept_drift", "detector", self._concept),
            ("label_drift", None, self._labels),
            ("data_drift", "feature", self._embedding if self._embeds else self._table),
        )
        return [kind for kind, label, s in signals if s.episode.report(findings, kind, label)]

    @property
    def _embeds(self) -> bool:
        return self._text or len(self._shape or ()) == 3

    def _check(self, records: Batch, features: Sequence[str]) -> None:
        """Refuse a window before any signal has taken it in."""
        shape = list(records.x.shape[1:])
        if self._shape not in (None, shape):
            raise InputError(
                f"a window's records have shape {shape}, but earlier ones had {self._shape}. "
                "Start a new run when the features change."
            )
        if len(shape) == 1 and features and not len(features) == len(set(features)) == shape[0]:
            raise InputError(
                f"{len(set(features))} different feature names do not match {shape[0]} columns. "
                "Give each column a name of its own."
            )


def _independent(records: Batch, rows: Array) -> Array:
    """One of `rows` for each group: the tests would take one patient's visits for many patients."""
    if records.group is None:
        return rows
    return rows[np.sort(np.unique(records.group[rows], return_index=True)[1])]
