"""Where a study's cells differ from the paper's."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ...streams.settings import dotted
from ..cells import Cell
from .comparisons import data_title, in_paper
from .grid import paper

_IN_THE_NAME = ("data.sources", "data.targets", "holdout.share")
_METHOD = (
    (
        "The attack's sides",
        "equal, and each half of the members sets the thresholds for the other",
        "on the MNIST sets, more members than non-members",
    ),
    (
        "Random partners",
        "every record trains; redrawn each epoch, except by Random-Match",
        "drawn once with replacement, so that some members never train",
    ),
    ("Evaluation", "in inference mode", "target images update batch normalisation"),
    ("MNIST splits", "share no base image", "may share some"),
    ("Pixel scaling", "ImageNet's mean and deviation", "MNIST's, on the MNIST sets"),
    ("Grey images in ResNet-18", "repeated to three channels", "a first layer with one channel"),
    ("Slab's targets", "noise 0.2, 0.9 and 1", "noise 0.2 and 0.9"),
    ("Randomised AUC", "of the real predictor", "of CSD's features, and without Oracle's mask"),
    ("Its 10,000 points", "ten shuffles of 1,000 test points", "10,000 different points"),
    (
        "DP",
        "the unit is a base image with all its angles, Poisson-sampled; δ = 1/2,000",
        "clipped by image, in fixed batches, with too little noise for its ε; δ = 1/10,000",
    ),
)
_HYBRID = (
    "Hybrid",
    "MatchDG's settings, λ_aug = 1 and a fresh crop and flip in each step; members are originals",
    "not run",
)


def departures(cells: Sequence[Cell]) -> list[dict[str, str]]:
    """The settings are compared as they were stored, so whatever `--set` changed is listed too."""
    found: dict[tuple[str, ...], dict[str, None]] = {}
    tables = {draft.name: draft.table for draft in paper()}
    for cell in cells:
        table = tables.get(in_paper(cell.name))
        for change in [_HYBRID] if table is None else _changes(cell, table):
            found.setdefault(change, {})[data_title(cell)] = None
    listed = [(*change, ", ".join(data)) for change, data in sorted(found.items())]
    titles = "What", "Here", "The paper, or its code", "Data"
    rows = (*listed, *((*change, "") for change in _METHOD))
    return [dict(zip(titles, row, strict=True)) for row in rows]


def _changes(cell: Cell, table: dict[str, Any]) -> Iterator[tuple[str, str, str]]:
    theirs, ours = dotted(table), cell.setup.fixed()
    for key in theirs | cell.setup.fixed(defaults=False):
        if key not in _IN_THE_NAME and ours[key] != theirs.get(key):
            # The page may be passed on, so it names no folder.
            here = Path(ours[key]).name if key == "learner.weights" else str(ours[key])
            yield key, here, str(theirs.get(key, "the default"))
