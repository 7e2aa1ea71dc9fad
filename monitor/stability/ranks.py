"""Mean rank and overlap: of true matches, or of images and their augmented copies."""

import numpy as np

from ...attacks.ranks import Ranks, match_ranks
from ...attacks.share import Share, numbered
from ...streams.batch import Array, Batch
from ...streams.errors import InputError
from ..leakage.membership import add_estimate
from ..margins import logits_of
from ..readings import Findings
from .view import Part, View

TARGETS, SOURCES, AUGMENTED = "targets", "sources", "augmented"
_TOPS = (1, 10)
_AUGMENTATION = "crop"


class _NoFeatures(Exception):
    pass


def has_pairs(records: Batch) -> bool:
    """Whether any match occurs in two domains."""
    if records.match is None or records.domain is None or not len(records):
        return False
    return bool(numbered(records.match, records.domain).max() > numbered(records.match).max())


def rank(view: View, findings: Findings, pairs: str) -> Share | None:
    """Add the readings, and return the share of rivals that are nearer than the match."""
    labels = {"pairs": pairs}
    try:
        ranks = _of_copies(view) if pairs == AUGMENTED else _of_matches(view, pairs)
    except _NoFeatures as error:
        ranks = f'{str(error).rstrip(".")}. Set probes.representation = "logits"'
    if ranks is None:
        ranks = "not enough data: no matched record has another of its class to be ranked against"
    if isinstance(ranks, str):
        findings.skip("mean_rank", labels, ranks)
        return None
    findings.add("mean_rank", labels, ranks.mean)
    add_estimate(findings, "mean_rank_share", labels, ranks.beaten.estimate(scale=2))
    for top in _TOPS:
        place, chance = labels | {"top": str(top)}, ranks.chance_overlap(top)
        if chance == 1:
            findings.skip("overlap", place, f"not enough data: no match has {top} rivals")
            continue
        findings.add("overlap", place, overlap := ranks.overlap(top))
        findings.add("overlap_miss_share", place, (1 - overlap) / (1 - chance))
    return ranks.beaten


def _of_matches(view: View, pairs: str) -> Ranks | str | None:
    part = view.targets if pairs == TARGETS else view.sources
    if pairs == TARGETS and len(part.by_domain) == 1 and part.records.match is not None:
        # A lone target has no other to be paired with, so it is the base for the sources.
        wanted, unseen = set(part.records.match), view.unseen_anywhere
        if unseen.records.match is not None:
            part = unseen[np.array([match in wanted for match in unseen.records.match])]
    records = part.records
    if not part:
        return "not enough data: no holdout yet"
    if records.match is None or records.domain is None:
        return "the records have no match, which says what is the same across domains"
    if not has_pairs(records):
        return "no match occurs in two domains, among the records that never train"
    domains = numbered(~view.is_target(part), records.domain)
    vectors, seed = _vectors(view, part), view.seed_for("pairs")
    return match_ranks(vectors, records.y, records.match, domains, part.unit_numbers, seed)


def _of_copies(view: View) -> Ranks | str | None:
    part = view.unseen
    if not part:
        return "not enough data: no holdout yet"
    from ...learners.training.augment import augmented

    copies = augmented(part.records.x, _AUGMENTATION, view.seed_for("augmentation"))
    records = Batch(copies, part.records.y)
    copied = Part(records, part.units, lambda: logits_of(view.model, records))
    return match_ranks(
        np.concatenate([_vectors(view, part), _vectors(view, copied)]),
        np.tile(records.y, 2),
        np.tile(np.arange(len(part)), 2),
        np.repeat([0, 1], len(part)),
        np.tile(part.unit_numbers, 2),
        view.seed_for("pairs"),
    )


def _vectors(view: View, part: Part) -> Array:
    if view.settings.representation == "logits":
        return part.logits
    if (features := getattr(view.model, "features", None)) is None:
        raise _NoFeatures("this kind of model has no penultimate layer")
    try:
        return features(part.records.x)
    except InputError as error:
        raise _NoFeatures(error) from error
