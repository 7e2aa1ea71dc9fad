"""A record whose label comes late travels twice: without it at once, and then with it."""

from dataclasses import replace

import numpy as np

from .batch import Array, Batch

_AGAIN = "\0again"


def marked(records: Batch, again: Array | bool) -> Batch:
    marks = np.where(np.broadcast_to(again, len(records)), "1", "").astype(object)
    return replace(records, attributes={**records.attributes, _AGAIN: marks})


def first_sights(records: Batch) -> Array:
    """Marks those whose features have not been counted before.

    >>> records = Batch(np.zeros((2, 1)), np.zeros(2, int), id=np.arange(2))
    >>> first_sights(marked(records, records.id == "0")).tolist(), first_sights(records).tolist()
    ([False, True], [True, True])
    """
    marks = records.attributes.get(_AGAIN)
    return np.ones(len(records), bool) if marks is None else marks == ""
