"""Randomised AUC: what is left of the model's skill without the features that the user names."""

import numpy as np

from ...attacks.randomised import class_auc, randomised
from ...streams.batch import Batch
from ...streams.dataset import Schema
from ...streams.errors import InputError, suggestion
from ..leakage.membership import add_estimate
from ..margins import logits_of
from ..readings import Findings
from .view import Part, View

NONE = "(none)"
"""The label of the AUC with nothing shuffled, which the others are read against."""


def columns_of(features: str, schema: Schema) -> list[int]:
    """Of a name, or of several joined by `+`. Unnamed columns go by number, from 0."""
    if len(schema.shape) != 1:
        raise InputError(
            "probes.randomised shuffles a table's features, but the records have the shape "
            f"{schema.shape}. Leave it out."
        )
    known = schema.features or tuple(map(str, range(schema.shape[0])))
    names = [features] if features in known else [name.strip() for name in features.split("+")]
    for name in names:
        if name not in known:
            offer = suggestion(name, known)[:500]
            raise InputError(f"probes.randomised names {name!r}, which is not a feature. {offer}")
    return [known.index(name) for name in names]


def randomised_auc(view: View, findings: Findings, features: str) -> None:
    labels = {"features": features}
    _measure(view, findings, "randomised_auc", labels, view.targets or view.unseen)
    for domain, part in view.targets.by_domain.items():
        _measure(view, findings, "randomised_domain_auc", labels | {"domain": domain}, part)


def _measure(
    view: View, findings: Findings, metric: str, labels: dict[str, str], part: Part
) -> None:
    found, y = None, part.records.y
    if part and labels["features"] == NONE:
        found = class_auc(part.logits, y, part.unit_numbers)
    elif part:
        random = np.random.default_rng(view.seed_for("randomised", *labels.values()))
        columns = columns_of(labels["features"], view.schema)
        rows, x = randomised(part.records.x, columns, view.points or len(part), random)
        logits = logits_of(view.model, Batch(x, y[rows]))
        found = class_auc(logits, y[rows], part.unit_numbers[rows])
    if found is None:
        findings.skip(metric, labels, "not enough data: it needs unseen records of two classes")
    else:
        add_estimate(findings, metric, labels, found.estimate())
