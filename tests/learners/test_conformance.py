"""The contract of `Learner` and `Model`, held against every implementation in the package."""

import importlib
import inspect
import pkgutil
from dataclasses import replace

import numpy as np
import pytest

import privdrift.learners
from privdrift.learners.external.published_model import PublishedModel
from privdrift.learners.external.settings import TrainerSettings
from privdrift.learners.factory import build_learner, build_model
from privdrift.learners.federated.settings import FederationSettings
from privdrift.learners.interfaces import PICKLE, WEIGHTS, Learner, Model
from privdrift.learners.recipe import Recipe
from privdrift.learners.settings import RIVER_CLASSIFIERS, LearnerSettings
from privdrift.streams import Batch, Schema
from support.onnx_files import linear

SCHEMA = Schema(("a", "b", "c"), (4,))
NAMES = ["mlp", "federated", *RIVER_CLASSIFIERS]
every_model = pytest.mark.parametrize("name", NAMES)


def window(seed, rows=300):
    random = np.random.default_rng(seed)
    y = random.integers(3, size=rows)
    return Batch(random.normal(size=(rows, 4)) + 5 * np.eye(4)[y], y)


def settings_of(name):
    if name == "federated":
        return replace(settings_of("mlp"), federation=FederationSettings(clients=2))
    return Recipe(LearnerSettings(model=name, epochs=2, device="cpu"))


def learner_of(name, *windows):
    learner = build_learner(settings_of(name), SCHEMA, b"key", b"signing")
    learner.begin()
    for number, records in enumerate(windows, 1):
        assert len(list(learner.learn(records, number, 1))) == 2
    return learner


def model_of(name, learner, model=None):
    model = model or build_model(settings_of(name), SCHEMA, "cpu", b"signing")
    parts = learner.snapshot()
    model.load(parts.get(PICKLE) or parts[WEIGHTS])
    return model


def implementations(protocol):
    methods = [name for name in vars(protocol) if not name.startswith("_")]
    return {
        kind
        for found in pkgutil.walk_packages(privdrift.learners.__path__, "privdrift.learners.")
        for _, kind in inspect.getmembers(importlib.import_module(found.name), inspect.isclass)
        if kind.__module__ == found.name
        and not getattr(kind, "_is_protocol", False)
        and all(callable(getattr(kind, method, None)) for method in methods)
    }


def test_every_implementation_is_tested_here():
    learners = {name: learner_of(name) for name in NAMES}
    assert implementations(Learner) == set(map(type, learners.values()))
    models = {type(model_of(*pair)) for pair in learners.items()}
    assert implementations(Model) == models | {PublishedModel}


def test_a_published_model_which_has_no_learner_keeps_the_models_contract():
    weights, x = np.eye(4, 3), window(2, 40).x
    model = PublishedModel(TrainerSettings(topic="gated", outputs="logits"), SCHEMA)
    for file in (linear(-weights), linear(weights)):
        model.load(file.SerializeToString())
    together = model.scores(x)
    assert (together.dtype, model.scores(x[:0]).shape) == (np.float32, (0, 3))
    assert together == pytest.approx(x @ weights, abs=1e-5)
    assert np.concatenate([model.scores(row[None]) for row in x]) == pytest.approx(together)


@every_model
def test_it_learns_classes_that_lie_far_apart(name):
    test = window(9)
    scores = model_of(name, learner_of(name, window(1), window(2))).scores(test.x)
    assert (scores.shape, scores.dtype) == ((300, 3), np.float32)
    assert np.mean(scores.argmax(axis=1) == test.y) > 0.9


@every_model
def test_an_empty_window_gives_no_loss_and_an_untrained_model_finite_scores(name):
    learner = learner_of(name)
    assert list(learner.learn(window(1)[:0], 1, 1)) == [None, None]
    model = model_of(name, learner)
    assert np.isfinite(model.scores(window(2).x)).all()
    assert model.scores(window(2).x[:0]).shape == (0, 3)


@every_model
def test_a_learner_restored_within_a_window_ends_like_an_undisturbed_one(name):
    first, second, x = window(1), window(2), window(3).x
    stopped = learner_of(name, first)
    next(stopped.learn(second, 2, 1))
    resumed = learner_of(name)
    resumed.restore(stopped.snapshot())
    assert len(list(resumed.learn(second, 2, 2))) == 1
    calm = model_of(name, learner_of(name, first, second)).scores(x)
    assert np.array_equal(model_of(name, resumed).scores(x), calm)
    assert not np.array_equal(model_of(name, stopped).scores(x), calm)


@every_model
def test_a_score_depends_on_no_other_row_and_on_nothing_scored_or_loaded_before(name):
    learner, x = learner_of(name, window(1)), window(2, 40).x
    together = model_of(name, learner).scores(x)
    used = model_of(name, learner, model_of(name, learner_of(name, window(3))))
    used.scores(100 * x)
    alone = np.concatenate([used.scores(row[None]) for row in x[::-1]])[::-1]
    assert alone == pytest.approx(together, abs=1e-5)
