"""The records that `adversarial` keeps from the model, as its adversary's non-members."""

import numpy as np

from ...streams.batch import Array, Batch
from ...streams.holdout import Holdout
from ..recipe import Recipe


def set_aside(recipe: Recipe, holdout: Holdout, records: Batch) -> Array:
    """Whole units, alike in every window and for the references, and none under other objectives.

    No audited unit is among them: a holdout must reach no model, and a member that never trained
    would make the audit read too low.
    """
    share = recipe.objective.settled(recipe.learner.objective).nonmembers
    if share is None:
        return np.zeros(len(records), bool)
    roles = holdout.roles(records)
    return ~roles.audited & (roles.priority < share * 2.0**63)
