"""What a model that has not trained on a record says of it."""

from dataclasses import dataclass

import numpy as np

from ...attacks.scores.margin import loss_of, margin
from ...streams.batch import Array
from .audited import AuditedRecords


@dataclass(frozen=True, eq=False)
class Unseen:
    known: Array
    """Every row if there is a reference. Otherwise the holdouts, by the model itself."""
    predicted: Array
    sureness: Array
    """The margin of the predicted class."""
    doubt: Array
    """One minus the probability of the record's label."""


def unseen(audited: AuditedRecords) -> Unseen:
    reference = audited.reference_logits
    if audited.errors is not None:  # No class is predicted, so no label is contradicted.
        known = ~np.asarray(audited.member, bool) | (reference is not None)
        errors = audited.errors if audited.reference_errors is None else audited.reference_errors
        return Unseen(known, audited.label, np.zeros(len(audited)), errors)
    logits = np.asarray(audited.logits if reference is None else reference)
    margins, predicted = margin(logits, audited.label), logits.argmax(axis=1)
    known = ~np.isnan(margins) & (~np.asarray(audited.member, bool) | (reference is not None))
    return Unseen(known, predicted, margin(logits, predicted), -np.expm1(-loss_of(margins)))
