"""Which records stand or fall together, in a sample and in an interval."""

import numpy as np

from ...attacks.share import numbered
from ...streams.batch import Array, Batch

RECORDS_A_UNIT = 8


def units_of(records: Batch) -> Array:
    """Each record's group, else a match that names one object, else its id, else its content."""
    if records.group is not None:
        return records.group
    if records.match is None or records.domain is None:
        return names_of(records)
    whole = names_an_object(records.match, records.domain)
    return np.where(whole, "match " + records.match, names_of(records))


def names_of(records: Batch) -> Array:
    return records.content() if records.id is None else records.id


def names_an_object(matches: Array, domains: Array) -> Array:
    """Whether each record's match is a few views of one thing, and not a kind, as a slab is."""
    matches, cells = numbered(matches), numbered(matches, domains)
    crowded = np.bincount(cells)[cells] > RECORDS_A_UNIT
    return ~np.isin(matches, matches[crowded])
