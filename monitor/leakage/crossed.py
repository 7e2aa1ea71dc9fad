"""Comparisons over pairs of models, in which each unit is a member once and a holdout once."""

import numpy as np

from ...attacks.delong import Auc, Influence
from ...attacks.estimate import TAIL, z_score
from ...attacks.replicates import half_width
from ...attacks.roc import Roc
from ...streams.batch import Array
from .comparisons import Comparisons, UnitKeys
from .membership import mean_auc
from .sample import Sample


class CrossedComparisons(Comparisons):
    def __init__(self, sample: Sample, unit_keys: UnitKeys) -> None:
        super().__init__(sample, unit_keys)
        assert sample.model is not None
        self._model, self._models = sample.model, int(sample.model.max()) + 1

    def roc(self, scores: Array, rows: Array, *, keyed: bool = True) -> Roc | None:
        """The curve is of one threshold for all models, and the AUC a mean of each one's own.

        A slice so small that some model lacks a side of it is compared across the models.
        """
        pooled = super().roc(scores, rows)
        if pooled is None or (aucs := self.by_model(scores, rows)) is None:
            return pooled
        return _GivenAuc(pooled, _paired(aucs, len(pooled.members)))

    def by_model(self, scores: Array, rows: Array) -> list[Auc] | None:
        aucs = []
        for model in range(self._models):
            if (roc := super().roc(scores, rows[self._model[rows] == model])) is None:
                return None
            aucs.append(roc.auc())
        return aucs


def by_pair(aucs: list[Auc]) -> Array:
    return np.reshape([auc.value for auc in aucs], (-1, 2)).mean(axis=1)


def _paired(aucs: list[Auc], units: int) -> Auc:
    """Its interval is the wider of two: one for the draw of units, one for that of the models.

    A hard unit scores low on both sides, so its two terms in the AUC's error mostly cancel.
    """
    mean = mean_auc(aucs)
    assert mean.influence is not None
    terms = Influence.of(mean.influence.units >> 1, mean.influence.terms).terms
    between = (half_width(by_pair(aucs)) or 0) / z_score(TAIL)
    variance = max(float(np.square(terms).sum()), between**2)
    return Auc(mean.value, variance, units, units, units)


class _GivenAuc(Roc):
    def __init__(self, curve: Roc, auc: Auc) -> None:
        vars(self).update(vars(curve))
        self._auc = auc

    def auc(self) -> Auc:
        return self._auc
