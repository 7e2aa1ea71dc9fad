"""All that the drift signals know of labels and predictions."""

from dataclasses import dataclass

import numpy as np

from ...streams.batch import UNLABELLED, Array, Batch
from ...streams.errors import InputError


@dataclass(frozen=True)
class Outcomes:
    """Each field has an entry for each record. The others count only where it is `labelled`."""

    labelled: Array
    strata: Array
    """Codes from 0, whose mix label drift follows."""
    errors: Array | None
    """From 0 to 1, for concept drift. None without predictions."""


def outcomes_of(records: Batch, predicted: Array | None) -> Outcomes:
    if predicted is not None and np.shape(predicted) != records.y.shape:
        raise InputError(
            f"predictions of shape {np.shape(predicted)} do not match {len(records)} records. "
            "Give one class number for each record."
        )
    if records.y.min() < UNLABELLED:
        raise InputError(f"a window has the label {records.y.min()}. Number classes from 0.")
    errors = None if predicted is None else records.y != predicted
    return Outcomes(records.y != UNLABELLED, records.y, errors)
