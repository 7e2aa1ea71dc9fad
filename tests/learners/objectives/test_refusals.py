from dataclasses import replace

import pytest
from pydantic import ValidationError

from privdrift.learners.federated.settings import FederationSettings
from privdrift.learners.interfaces import NO_RUN
from privdrift.learners.objectives.refusals import check_objective
from privdrift.learners.objectives.settings import ObjectiveSettings
from privdrift.learners.private.settings import DpSettings
from privdrift.learners.recipe import Recipe
from privdrift.learners.settings import LearnerSettings
from privdrift.streams import InputError
from privdrift.streams.holdout import HoldoutSettings
from support.objectives import IMAGES, TABLE, learner_for, objects_in, recipe_for

BY_DOMAIN = FederationSettings(clients=3, shards="column", column="domain")
RIVER = LearnerSettings(model="river.logistic")


@pytest.mark.parametrize(
    ("recipe", "cause"),
    [
        (recipe_for("erm", {"weight": 0}), "would ignore objective.weight, which is for random_m"),
        (recipe_for("perfect_match", {"partners": "fixed"}), "would ignore objective.partners"),
        (recipe_for("matchdg", {"augment_weight": 1}), "which is for hybrid"),
        (recipe_for("mine:loss", {"warmup": 1}), "which is for irm"),
        (recipe_for("mine:loss", label_smoothing=0.1), "would ignore learner.label_smoothing"),
        (recipe_for("oracle", {"mask": []}), "none is named"),
        (recipe_for("hybrid", augment="none"), "no augmentation"),
        (Recipe(RIVER, objective=ObjectiveSettings(partners="fixed")), "only torch models"),
        (replace(recipe_for("erm", {"partners": "fixed"}), dp=DpSettings(epsilon=1)), "void"),
        (replace(recipe_for("perfect_match"), federation=BY_DOMAIN), "different clients"),
        (recipe_for("relaxloss", {"target_loss": None}), "Set objective.target_loss"),
        (recipe_for("erm", {"target_loss": 1}), "which is for relaxloss"),
        (recipe_for("relaxloss", {"nonmembers": 0.1}), "which is for adversarial"),
        (recipe_for("adversarial", buffer=10), "tell windows apart"),
        (replace(recipe_for("adversarial"), holdout=HoldoutSettings(share=0.5)), "leaves none"),
    ],
)
def test_a_config_that_cannot_work_is_refused(recipe, cause):
    with pytest.raises(InputError, match=cause):
        check_objective(recipe)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"model": "river.knn", "dropout": 0.1}, "only torch models take learner.dropout"),
        ({"model": "river.knn", "augment": "crop"}, "only torch models take learner.augment"),
        ({"augment_once": True}, "needs an augmentation"),
    ],
)
def test_a_learner_key_that_would_be_ignored_is_refused(settings, cause):
    with pytest.raises(ValidationError, match=cause):
        LearnerSettings(**settings)


@pytest.mark.parametrize(
    ("name", "objective", "more", "cause"),
    [
        ("oracle", {"mask": ["X1"]}, {}, "not a feature. Did you mean 'x1'"),
        ("oracle", {"mask": TABLE.features}, {}, "hides every feature"),
        ("oracle", {}, {"schema": IMAGES}, "no named columns"),
        ("erm", {}, {"schema": TABLE, "augment": "crop"}, "changes images"),
        ("matchdg", {}, {"model": "support.plugins:linear"}, "no weights before its last layer"),
        ("relaxloss", {"target_loss": 1.1}, {}, "guessing among 3 classes loses only 1.099"),
        ("adversarial", {}, {"context": NO_RUN}, "here those are not known"),
    ],
)
def test_an_objective_that_does_not_suit_the_data_or_model_is_refused(name, objective, more, cause):
    with pytest.raises(InputError, match=cause):
        learner_for(name, objective, **more)


def test_missing_matches_and_partners_without_domains_are_named():
    records = objects_in("ab")
    with pytest.raises(InputError, match=r"record's match, .* data\.match, or use matchdg"):
        next(learner_for("perfect_match").learn(replace(records, match=None), 1, 1))
    with pytest.raises(InputError, match=r"objective\.partners needs each record's domain"):
        next(learner_for("erm", {"partners": "fixed"}).learn(replace(records, domain=None), 1, 1))
