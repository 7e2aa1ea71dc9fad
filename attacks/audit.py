"""Every statistic of one attack in one call."""

from collections.abc import Mapping
from dataclasses import dataclass

from numpy.typing import ArrayLike

from .estimate import Estimate
from .roc import FPRS, Roc


@dataclass(frozen=True)
class ScoreAudit:
    """What an attack's scores reveal. Intervals are 95%, and None under 30 scores a side."""

    auc: float
    """The chance that a member outscores a non-member; 0.5 is guessing. It is never flipped."""
    auc_low: float | None
    auc_high: float | None
    tpr: Mapping[float, Estimate]
    """The share of members found at FPR 0.001, 0.01 and 0.1. Each needs 1/FPR non-members."""
    advantage: Estimate
    """The largest TPR minus FPR. The value is biased upward; its interval allows for that."""
    members: int
    nonmembers: int


def audit_scores(members: ArrayLike, nonmembers: ArrayLike) -> ScoreAudit:
    """Measure how well scores tell training records from others.

    A **higher score must suggest a member**, so negate losses. Give one score for each person or
    other independent unit. Infinite scores are valid; NaN and an empty side raise `ValueError`.
    The result measures leakage only if both sides were drawn alike.

    >>> import numpy as np
    >>> losses = np.linspace(0, 2, 200), np.linspace(0, 3, 200)
    >>> audit = audit_scores(-losses[0], -losses[1])
    >>> round(audit.auc, 2), round(audit.auc_low, 2), round(audit.auc_high, 2)
    (0.67, 0.61, 0.72)
    >>> audit.tpr[0.1].value
    0.15
    """
    roc = Roc(members, nonmembers)
    auc = roc.auc().estimate()
    return ScoreAudit(
        auc=auc.value,
        auc_low=auc.low,
        auc_high=auc.high,
        tpr={fpr: tpr for fpr in FPRS if (tpr := roc.tpr(fpr)) is not None},
        advantage=roc.advantage(),
        members=len(roc.members),
        nonmembers=len(roc.nonmembers),
    )
