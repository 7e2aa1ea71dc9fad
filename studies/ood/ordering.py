"""How well a measure orders the learners by leakage: Spearman's ρ with the attack's accuracy."""

from collections.abc import Iterator, Sequence
from statistics import correlation, fmean

from ..results import ResultRow
from .comparisons import PaperComparison, measured
from .measures import ATTACK, GAP, OOD, RANDOMISED, RANK, Measure

PREDICTORS = ((OOD, "−1"), (GAP, "+1"), (RANK, "+1"), (RANDOMISED, "−1"))
"""Each with the ρ that it would have if it told leakage perfectly."""
_FEWEST = 3


def orderings(groups: Sequence[PaperComparison]) -> Iterator[ResultRow]:
    for group in measured(groups, ATTACK):
        for predictor, _ in PREDICTORS:
            if any(group.values(predictor, column) for column in group.runs):
                yield {"setting": group.name, "predictor": predictor.name} | _row(group, predictor)


def _row(group: PaperComparison, predictor: Measure) -> ResultRow:
    """Over the seeds that all its learners have, so that no learner has had other data."""
    pairs = [(group.values(predictor, c), group.values(ATTACK, c)) for c in group.runs]
    pairs = [(x, y) for x, y in pairs if x and y]
    sides = [side for pair in pairs for side in pair]
    seeds = sorted({seed for side in sides for seed in side if all(seed in s for s in sides)})

    def rho(chosen: Sequence[int]) -> float | None:
        means = [[fmean(side[seed] for seed in chosen) for side in pair] for pair in pairs]
        return spearman(*zip(*means, strict=True))

    enough = len(pairs) >= _FEWEST and seeds
    overall = rho(seeds) if enough else None
    each = [found for seed in seeds if enough and (found := rho([seed])) is not None]
    reason = "the learners all tie" if enough else f"fewer than {_FEWEST} learners share a seed"
    return {
        "learners": len(pairs),
        "seeds": len(seeds),
        "rho": overall,
        "lowest": min(each, default=None),
        "highest": max(each, default=None),
        "reason": reason if overall is None else None,
    }


def spearman(x: Sequence[float], y: Sequence[float]) -> float | None:
    """None if either side is constant.

    >>> round(spearman([1, 2, 3, 4], [10, 30, 20, 99]), 6), spearman([1, 2, 3], [5, 5, 5])
    (0.8, None)
    """
    from scipy.stats import rankdata

    if min(len(set(x)), len(set(y))) < 2:
        return None
    return correlation(rankdata(x).tolist(), rankdata(y).tolist())
