"""The splits that keep a fitted attack honest: into halves, or into blocks that follow in turn.

Scoring both halves, each by a fit to the other, would use every row, but the two halves' errors
are then correlated and the AUC's interval is too narrow. Given one half, the scores of the other
are a fixed function of each row, which is all that the interval assumes.
"""

from collections.abc import Callable
from hashlib import blake2b

import numpy as np

from ..evidence import Array, Evidence, required
from .margin import margin
from .outputs import confidence


def score_held_out(evidence: Evidence, fit: Callable[[Array, Array], Array]) -> Array:
    """Call `fit(rows to fit on, member)`, which scores every row, and keep the other half's.

    No row has a score if the fitting half lacks members or non-members.
    """
    member = required(evidence.member, "member").astype(bool)
    margins = margin(evidence.logits, evidence.labels)
    if evidence.unit is None:
        half = random_half(member, confidence(evidence), margins, evidence.labels)
    else:
        half = first_half(evidence.unit)
    fitting = half & ~np.isnan(margins)
    if member[fitting].all() or not member[fitting].any():
        return np.full(len(member), np.nan)
    return np.where(half, np.nan, fit(fitting, member))


def random_half(*columns: Array) -> Array:
    """A repeatable random half of some anonymous rows, whatever order they come in."""
    order = np.lexsort(columns)
    half = np.empty(len(order), dtype=bool)
    half[order] = np.random.default_rng(0).permutation(len(order)) % 2 == 0
    return half


def first_half(units: Array) -> Array:
    """Whether each row's unit is in the half that fits, which is the same at every audit."""
    return np.array([_coin(unit) for unit in units.tolist()], dtype=bool)


def _coin(unit: object) -> int:
    text = str(unit).encode(errors="surrogatepass")
    return blake2b(text, digest_size=1, person=b"privdrift half").digest()[0] & 1


def blocks_of(evidence: Evidence, margins: Array, count: int) -> Array:
    """Each row's block, from 0. A unit keeps its block, and the coin has no say in it."""
    if evidence.unit is not None:
        return np.array([_hash(unit) % count for unit in evidence.unit.tolist()], int)
    # Sorting only makes the draw independent of the order that the rows came in.
    order = np.lexsort((required(evidence.member, "member"), margins, evidence.labels))
    block = np.empty(len(order), int)
    block[order] = np.random.default_rng(0).permutation(len(order)) % count
    return block


def _hash(unit: object) -> int:
    text = str(unit).encode(errors="surrogatepass")
    return int.from_bytes(blake2b(text, digest_size=4, person=b"privdrift block").digest())
