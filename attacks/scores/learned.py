"""An attacker that learns from all the evidence at once, and never scores a unit that it knows.

Units are cut into ten blocks by a hash. Each block is scored by a logistic regression on splines
that was fitted on the blocks before it, so nine tenths of the units get a score. Given the earlier
blocks, that score is a fixed function of a row, which is what the AUC's interval assumes.
"""

from collections.abc import Iterator

import numpy as np

from ..evidence import Array, Evidence, required
from ..roc import twice_below
from .calibrated import loss_difference
from .halves import blocks_of
from .margin import difference, loss_of, own_margins
from .rmia import rmia_from_losses

BLOCKS = 10
_OWN_FIT = 1000
"""Rows from which a cohort gets an attacker of its own. The smaller ones share one."""
_MOST_FITTED = 2000
"""Rows of a block that are fitted on, so that a large file costs little more than its scoring."""
_CURVE = np.array([0, 0.02, 0.08, 0.2, 0.35, 0.5, 0.65, 0.8, 0.92, 0.98, 1])
_SURFACE = np.linspace(0, 1, 5)
"""The quantiles at which a function of one signal may bend, and one of two."""
_RIDGE, _DISTANT_RIDGE = 10.0, 30.0
"""Distant copies are for faint leaks, which a looser fit loses in its own noise."""
_FLOOR = 0.05
"""Added to a mean probability that divides, since a few copies measure a small one badly."""
_HUNCH = 1.0
"""The weight of the usual attack's rank, until the first blocks have taught better."""
_NEWTON_STEPS = 3
_CHUNK = 8192


def learned(evidence: Evidence) -> Array:
    """Log-odds of membership. Here members lie in a narrow band, which no threshold would find:

    >>> member = np.arange(2000) % 2 == 0
    >>> spread = np.random.default_rng(0).normal(size=2000) * np.where(member, 0.1, 3)
    >>> logits = np.column_stack([spread, np.zeros(2000)])
    >>> scores = learned(Evidence(logits, np.zeros(2000, dtype=int), member=member))
    >>> bool(np.nanmean(scores[member]) > 1 > -1 > np.nanmean(scores[~member]))
    True
    """
    member = required(evidence.member, "member").astype(bool)
    margins = own_margins(evidence)
    block, scores = blocks_of(evidence, margins, BLOCKS), np.full(len(member), np.nan)
    ridge = _RIDGE if evidence.distant is None else _DISTANT_RIDGE
    for rows in _groups(evidence.cohort, ~np.isnan(margins)):
        signals = _signals(evidence, margins[rows], rows)
        scores[rows] = _block_by_block(signals, member[rows], block[rows], ridge)
    return scores


def _groups(cohort: Array | None, known: Array) -> Iterator[Array]:
    group = np.zeros(len(known), int)
    if cohort is not None:
        _, number, sizes = np.unique(cohort, return_inverse=True, return_counts=True)
        group = np.where(sizes[number] >= _OWN_FIT, number, -1)
    return (np.flatnonzero(known & (group == each)) for each in np.unique(group[known]))


def _signals(evidence: Evidence, margins: Array, rows: Array) -> Array:
    """As ranks from 0 to 1: the usual attack's score, the margin, then all that refines it."""
    labels, own = evidence.labels[rows], _ranks(margins)
    columns = [own, own, _ranks_within(margins, labels)]
    if evidence.offline is not None:
        references = evidence.offline[:, rows]
        expected = _mean(references)
        columns[0] = _ranks(rmia_from_losses(loss_of(margins), loss_of(references)))
        columns += [_ranks(expected), _ranks_within(difference(margins, expected), labels)]
        if "tokens" in evidence.signals:  # At a language model's losses, RMIA is the loss attack.
            columns[0] = _ranks(loss_difference(evidence)[rows])
    columns += [_ranks(each[rows]) for each in evidence.signals.values()]
    if evidence.perturbed is not None:
        copies = evidence.perturbed[:, rows]
        nearby, chances = _mean(copies), np.exp(-loss_of(copies))
        columns += [_ranks(nearby), _ranks_within(difference(margins, nearby), labels)]
        columns += [_ranks(np.exp(-loss_of(margins)) - chances.mean(axis=0))]
        columns += [_ranks((copies < margins).mean(axis=0) + 0 * nearby)]
        if evidence.distant is not None:
            around = np.exp(-loss_of(evidence.distant[:, rows]))
            ratios = [_ranks(each) for each in chances.mean(axis=0) / (around + _FLOOR)]
            if evidence.offline is None:  # The furthest copies then stand in for the reference.
                columns[0] = np.where(np.isnan(ratios[0]), own, ratios[0])
                ratios = ratios[1:]
            columns += ratios
    return np.column_stack(columns)


def _mean(margins: Array) -> Array:
    """A tree's certainty would otherwise drown every other margin."""
    return np.sinh(np.arcsinh(margins.clip(-1e4, 1e4)).mean(axis=0))


def _ranks(values: Array) -> Array:
    known = values[~np.isnan(values)]
    return np.where(np.isnan(values), np.nan, twice_below(values, known) / (2 * max(1, len(known))))


def _ranks_within(values: Array, labels: Array) -> Array:
    ranks, order = np.empty(len(values)), np.argsort(labels, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
        ranks[rows] = _ranks(values[rows])
    return ranks


def _design(signals: Array) -> Array:
    """A curve for each signal, and a surface for each with the margin. What is NaN adds nothing."""
    usual, own, *others = signals.T
    parts = [np.nan_to_num(signals - 0.5), np.ones((len(own), 1))]
    parts += [_hats(each, _CURVE) for each in signals.T]
    base = _hats(own, _SURFACE)[:, :, None]
    parts += [
        (base * _hats(each, _SURFACE)[:, None]).reshape(len(own), -1) for each in (usual, *others)
    ]
    return np.hstack(parts)


def _hats(ranks: Array, knots: Array) -> Array:
    place = np.interp(ranks, knots, np.arange(len(knots)))
    return np.nan_to_num(1 - np.abs(place[:, None] - np.arange(len(knots)))).clip(0)


def _block_by_block(signals: Array, member: Array, block: Array, ridge: float) -> Array:
    """Each fit starts from the last, whose curvature stands for the blocks before."""
    width = _design(signals[:1]).shape[1]
    weights, curvature = np.zeros(width), ridge * np.eye(width)
    curvature[: signals.shape[1] + 1] *= 0.1
    weights[0] = _HUNCH
    scores = np.full(len(member), np.nan)
    for number in range(BLOCKS):
        rows = np.flatnonzero(block == number)
        for part in np.array_split(rows, 1 + len(rows) // _CHUNK) if number and len(rows) else ():
            # Unlike a matrix product, this gives equal rows equal scores wherever they stand.
            scores[part] = (_design(signals[part]) * weights).sum(axis=1)
        if len(rows) and number < BLOCKS - 1:
            rows = rows[np.lexsort((member[rows], *signals[rows].T))]
            rows = rows[np.random.default_rng(0).permutation(len(rows))[:_MOST_FITTED]]
            weights, curvature = _refit(_design(signals[rows]), member[rows], weights, curvature)
    return scores


def _refit(design: Array, member: Array, before: Array, firmness: Array) -> tuple[Array, Array]:
    """Newton's method, since importing scikit-learn takes longer than a whole audit of a file."""
    weights, curvature = before, firmness
    for _ in range(_NEWTON_STEPS):
        p = np.exp(-loss_of(design @ weights))
        curvature = firmness + (design.T * (p * (1 - p))) @ design
        gradient = design.T @ (p - member) + firmness @ (weights - before)
        weights = weights - np.linalg.solve(curvature, gradient)
    return weights, curvature
