"""Penultimate features, and what `build_network` attaches to a model."""

import numpy as np
import pytest
import safetensors.numpy
import torch
from torch import nn

from privdrift.learners import settings
from privdrift.learners.interfaces import WEIGHTS
from privdrift.learners.networks.network import build_network
from privdrift.learners.networks.scoring import TorchModel
from privdrift.learners.training.optimisers import build_optimiser
from privdrift.streams import InputError, Schema
from support.objectives import IMAGES, TABLE, learner_for, objects_in, recipe_for

X = objects_in("a").x


class HeadFirst(nn.Module):
    def __init__(self, shape, classes):
        super().__init__()
        self.last, self.first = nn.Linear(7, classes), nn.Linear(16, 7)

    def forward(self, x):
        return self.last(self.first(x.flatten(1)).tanh())


def convolutional(shape, classes):
    return nn.Sequential(nn.Conv2d(1, classes, 4), nn.Flatten())


@pytest.fixture(autouse=True)
def own_models(monkeypatch):
    for name in ("HeadFirst", "convolutional"):
        monkeypatch.setitem(settings.MODELS, name, f"{__name__}:{name}")


def named(model, **more):
    recipe = recipe_for("erm", **more)
    return type(recipe)(recipe.learner.model_copy(update={"model": model}))


@pytest.mark.parametrize(
    ("name", "width"), [("slab", 100), ("small_cnn", 128), ("resnet18", 512), ("HeadFirst", 7)]
)
def test_features_are_what_the_head_turns_into_scores(name, width):
    model = TorchModel(named(name), IMAGES, "cpu")
    features = model.features(X)
    assert (features.shape, model.features(X[:0]).shape) == ((24, width), (0, width))
    scores = model._network.head(torch.tensor(features)).detach()
    np.testing.assert_allclose(scores, model.scores(X), atol=1e-5)


def test_slab_sees_raw_values_and_its_features_are_the_relus_output():
    schema = Schema(("0", "1"), (2,), ("x1", "x2"), raw=True)
    model, x = TorchModel(named("slab"), schema, "cpu"), np.float32([[0.5, -30], [2, 1]])
    weights = safetensors.numpy.load(model._network.weights())
    expected = np.maximum(0, x @ weights["1.weight"].T + weights["1.bias"])
    np.testing.assert_allclose(model.features(x), expected, atol=1e-5)


def test_a_model_without_a_linear_head_scores_but_says_why_it_has_no_features_or_dropout():
    model = TorchModel(named("convolutional"), IMAGES, "cpu")
    assert model.scores(X).shape == (24, 3)
    with pytest.raises(InputError, match="no penultimate features"):
        model.features(X)
    with pytest.raises(InputError, match=r"learner\.dropout"):
        build_network(named("convolutional", dropout=0.1), IMAGES)


@pytest.mark.parametrize("name", ["slab", "HeadFirst"])
def test_dropout_zeroes_its_share_of_features_in_training_only(name):
    torch.manual_seed(0)
    network, x = build_network(named(name, dropout=0.25), IMAGES), torch.tensor(X.repeat(30, 0))
    dropped, whole = (network.train(mode).with_features(x)[1] for mode in (True, False))
    kept = (dropped / whole)[whole != 0]
    assert (kept == 0).float().mean() == pytest.approx(0.25, abs=0.03)
    assert kept[kept != 0].detach().numpy() == pytest.approx(4 / 3)
    assert network.state_dict().keys() == build_network(named(name), IMAGES).state_dict().keys()


def test_a_snapshot_of_the_oracle_ignores_the_masked_feature_and_no_other():
    learner, records = learner_for("oracle"), objects_in("ab", schema=TABLE)
    list(learner.learn(records, 1, 1))
    model = TorchModel(recipe_for("oracle"), TABLE, "cpu")
    model.load(learner.snapshot()[WEIGHTS])
    for column, ignored in ((0, True), (1, False)):
        changed = records.x.copy()
        changed[:, column] = [np.nan, 500] * 24
        assert np.array_equal(model.scores(changed), model.scores(records.x)) == ignored


def test_csd_starts_from_another_objectives_weights(tmp_path):
    donor = learner_for("erm", model="mlp", learning_rate=0.1)
    list(donor.learn(objects_in("a"), 1, 1))
    (file := tmp_path / "donor.safetensors").write_bytes(donor.snapshot()[WEIGHTS])
    own = learner_for("csd", model="mlp", weights=str(file)).snapshot()[WEIGHTS]
    given, own = safetensors.numpy.load_file(file), safetensors.numpy.load(own)
    assert all(np.array_equal(own[name], given[name]) for name in given)


@pytest.mark.parametrize(("name", "moved"), [("sgd", 1), ("nesterov", 1.9)])
def test_nesterovs_first_step_looks_ahead_by_the_momentum(name, moved):
    layer = nn.Linear(1, 1, bias=False)
    nn.init.zeros_(layer.weight)
    optimiser = build_optimiser(recipe_for("erm", optimiser=name, learning_rate=1).learner, layer)
    layer.weight.sum().backward()
    optimiser.step()
    assert layer.weight.item() == pytest.approx(-moved)
