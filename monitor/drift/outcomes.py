"""All that the drift signals know of labels and predictions."""

from dataclasses import dataclass

import numpy as np

from ...streams.batch import Array, Batch
from ...streams.errors import InputError
from ...streams.tasks import Task


@dataclass(frozen=True)
class Outcomes:
    """Each field has an entry for each record. The others count only where it is `labelled`."""

    labelled: Array
    strata: Array
    """Codes from 0, whose mix label drift follows."""
    errors: Array | None
    """From 0 to 1, for concept drift. None without predictions."""


def outcomes_of(task: Task, records: Batch, predicted: Array | None) -> Outcomes:
    """`predicted` is as `predictions_in` gives it."""
    if predicted is not None and np.shape(predicted) != (len(records),):
        raise InputError(
            f"predictions of shape {np.shape(predicted)} do not match {len(records)} records. "
            "Give one class number for each record."
        )
    labelled, strata = records.labelled, np.zeros(len(records), int)
    strata[labelled] = task.strata(records.y[labelled])
    if strata.min() < 0:
        raise InputError(f"a window has the label {strata.min()}. Number classes from 0.")
    compared = predicted is not None and task.class_logits
    return Outcomes(labelled, strata, records.y != predicted if compared else predicted)
