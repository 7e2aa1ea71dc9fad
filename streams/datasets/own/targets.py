"""The records of a user's own data that are in a target domain, and so never train."""

from dataclasses import replace

import numpy as np

from ...batch import Array, Batch
from ...columns.cells import canonical_names
from ...dataset import DataSettings
from ...errors import InputError
from ...tables.names import fold

NO_LABEL = "the record is in a target domain, and has no label"


class Targets:
    """A name matches in any letter case or spacing, so that no spelling of a target trains."""

    def __init__(self, settings: DataSettings) -> None:
        if settings.targets and not settings.domain:
            raise InputError("data.targets needs each record's domain. Name it as data.domain.")
        self.given = {fold(canonical_names([name])[0]): name for name in settings.targets}
        """Each name as the user wrote it, by its folded form."""

    def holds(self, batch: Batch) -> Array:
        if not self.given or batch.domain is None:
            return np.zeros(len(batch), bool)
        found = {name: fold(name) in self.given for name in set(batch.domain)}
        return np.array([found[name] for name in batch.domain], bool)


def as_test(batch: Batch) -> Batch:
    """A cohort is a stretch of training, which these records are no part of."""
    return replace(batch, cohort=None, split=np.full(len(batch), "test", object))
