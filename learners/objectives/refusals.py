"""What an objective cannot train with, said before it trains. This does not import torch."""

import math

from ...streams.batch import Batch
from ...streams.errors import InputError
from ..recipe import Recipe
from .settings import OBJECTIVES, defaults_of

BY_UNIT = ("erm", "perfect_match")
"""The objectives whose loss is a sum over units, which DP needs."""
_MATCHING = ("random_match", "matchdg", "perfect_match", "hybrid")
_ACROSS_DOMAINS = (*_MATCHING, "irm", "csd")


def check_objective(recipe: Recipe) -> None:
    """Refuse what the config alone shows to be wrong."""
    learner, given = recipe.learner, recipe.objective.given()
    name = learner.objective
    if learner.river and given:
        raise InputError(
            f"only torch models take objective.{min(given)}, and {learner.model} is river's. "
            "Leave the [objective] section out."
        )
    for key in given:
        if key not in defaults_of(name):
            takers = ", ".join(other for other in OBJECTIVES if key in defaults_of(other))
            raise InputError(
                f"the objective {name} would ignore objective.{key}, which is for {takers}. Leave "
                "it out, or change learner.objective."
            )
    if name == "oracle" and "mask" not in given:
        raise InputError(
            "the objective oracle hides features from the model, but none is named. List them as "
            'objective.mask, such as ["x1"] for slab.'
        )
    if name == "hybrid" and learner.augment == "none":
        raise InputError(
            "the objective hybrid matches each image with an augmented copy, but there is no "
            "augmentation. Set learner.augment, or use matchdg."
        )
    _check_defence(recipe)
    if name not in OBJECTIVES and learner.label_smoothing:
        raise InputError(
            f"your own objective {name} would ignore learner.label_smoothing. Leave it out, and "
            "smooth the labels in your loss."
        )
    if recipe.dp.enabled and "partners" in given:
        raise InputError(
            "objective.partners links the records of different units, which would void the DP "
            "guarantee. Leave it out."
        )
    if name in _MATCHING and recipe.federation.enabled and recipe.federation.column == "domain":
        raise InputError(
            f"the objective {name} pairs records of different domains, but federation.column = "
            '"domain" keeps them on different clients. Choose other shards, or use irm or csd.'
        )


def _check_defence(recipe: Recipe) -> None:
    name = recipe.learner.objective
    if name == "relaxloss" and recipe.objective.target_loss is None:
        raise InputError(
            "the objective relaxloss holds the training loss at a target, which depends on the "
            "data. Set objective.target_loss, a little under the loss of unseen records."
        )
    if name == "adversarial" and recipe.holdout.share == 0.5:
        raise InputError(
            "the objective adversarial takes its non-members from the records that are not "
            "audited, and holdout.share = 0.5 leaves none. Lower it."
        )
    if name == "adversarial" and recipe.learner.buffer:
        raise InputError(
            "the objective adversarial has non-members of the current window only, so with "
            "learner.buffer its adversary would learn to tell windows apart, and not members. "
            "Leave the buffer out, or use relaxloss."
        )


def check_classes(recipe: Recipe, classes: int) -> None:
    """Refuse a target that a model reaches without learning anything."""
    target, guessing = recipe.objective.target_loss, math.log(classes)
    if target is not None and target >= guessing:
        raise InputError(
            f"objective.target_loss is {target:g}, but guessing among {classes} classes loses only "
            f"{guessing:.3f}, so the model would learn nothing. Lower it."
        )


def check_records(recipe: Recipe, records: Batch) -> None:
    """Refuse records without the columns that the objective needs."""
    name = recipe.learner.objective
    needed = ["domain"] if name in _ACROSS_DOMAINS or recipe.objective.partners else []
    needed += ["match"] if name == "perfect_match" else []
    missing = [column for column in needed if getattr(records, column) is None]
    if missing and len(records):
        asker = f"the objective {name}" if name in _ACROSS_DOMAINS else "objective.partners"
        keys = " and ".join(f"data.{column}" for column in missing)
        other = "use matchdg, which learns its own" if missing == ["match"] else "use plain erm"
        raise InputError(
            f"{asker} needs each record's {' and '.join(missing)}, which this data does not give. "
            f"Set {keys}, or {other}."
        )
