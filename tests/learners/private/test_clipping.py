from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.functional import cross_entropy

from privdrift.learners.objectives.settings import ObjectiveSettings
from privdrift.learners.private.layers import Factored
from privdrift.streams import Batch, InputError, Schema
from support.private import Spy, recipe_of, switch_noise_off, vectors

WHOLE = {"noise": 1.0, "rate": 1.0, "divisor": 1.0}
"""One step an epoch, whose gradient is the sum over all units."""
IMAGES = Schema(("a", "b", "c"), (12, 10, 3))
DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]


@pytest.fixture(autouse=True)
def no_noise(monkeypatch):
    switch_noise_off(monkeypatch)
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


def images(groups):
    random, group = np.random.default_rng(0), np.array(list(groups))
    x = random.integers(256, size=(len(group), *IMAGES.shape), dtype=np.uint8)
    y = np.array([ord(name) % 3 for name in groups])
    return Batch(x, y, group=group, match=group, domain=np.arange(len(y)))


def one_by_one(spy, records, clip, loss=cross_entropy):
    """The definition: each unit's gradient by plain backpropagation, cut to the norm."""
    total, norms = 0, []
    for name in set(records.group):
        own = records[records.group == name]
        x, y = (torch.tensor(column, device=spy.network.device) for column in (own.x, own.y))
        parts = torch.autograd.grad(loss(spy.network(x), y), spy.parameters)
        gradient = torch.cat([part.flatten() for part in parts])
        norms.append(gradient.double().norm().item())
        total = total + gradient * min(1, clip / norms[-1])
    return total, norms


def assert_close(found, expected):
    assert (found - expected).norm() < 2e-3 * expected.norm()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("model", ["mlp", "small_cnn", "cnn", "support.private:Mixed"])
def test_the_sum_is_that_of_each_units_own_clipped_gradient(model, device, caplog):
    records, learner = images("abcadbefagbhc"), {"model": model, "batch_size": 3, "device": device}
    _, norms = one_by_one(Spy(recipe_of(learner, **WHOLE), IMAGES), records, 1)
    clip = float(np.median(norms))  # half of the units are clipped
    spy = Spy(recipe_of(learner, clip=clip, **WHOLE), IMAGES)
    assert_close(*spy.train(records), one_by_one(spy, records, clip)[0])
    assert "one unit at a time" not in caplog.text
    assert not any(module._forward_hooks for module in spy.network.modules())


@pytest.mark.slow
@pytest.mark.parametrize("model", ["efficientnet_b0", "resnet18", "densenet121"])
def test_torchvisions_models_are_clipped_alike(model):
    spy, records = Spy(recipe_of({"model": model}, **WHOLE), IMAGES), images("ab")
    for module in spy.network.modules():
        if hasattr(module, "p"):  # dropout and stochastic depth
            module.p = 0.0
    assert_close(*spy.train(records), one_by_one(spy, records, 1)[0])


def test_perfect_match_is_clipped_by_base_image_with_its_penalty():
    def loss(logits, y):
        pairs = [(a - b).square().sum() for a, b in combinations(logits, 2)]
        penalty = sum(pairs) / max(1, len(pairs))
        return cross_entropy(logits, y, label_smoothing=0.1) + 30 * (1 / 2) * penalty

    learner = {"model": "small_cnn", "objective": "perfect_match", "label_smoothing": 0.1}
    recipe = recipe_of(learner, {"objective": ObjectiveSettings(weight=30)}, **WHOLE)
    spy, records = Spy(recipe, IMAGES), images("abcabcabd")
    assert_close(*spy.train(records), one_by_one(spy, records, 1, loss)[0])
    with pytest.raises(InputError, match=r"data\.group"):
        spy.train(replace(records, group=None))


@pytest.mark.parametrize("model", ["Centring", "Twice", "Borrowing"])
def test_a_model_that_entangles_records_or_layers_takes_one_unit_at_a_time(model, caplog):
    spy = Spy(recipe_of({"model": f"support.private:{model}"}, clip=0.1, **WHOLE))
    records = vectors(0, 12, group=np.arange(12) // 2)
    assert_close(*spy.train(records), one_by_one(spy, records, 0.1)[0])
    assert "one unit at a time" in caplog.text


def test_a_model_that_keeps_statistics_of_its_records_is_refused():
    with pytest.raises(InputError, match="updates 'seen'"):
        Spy(recipe_of({"model": "support.private:Remembering"}, **WHOLE))


@pytest.mark.parametrize("model", ["mlp", "support.private:Centring"])
@pytest.mark.parametrize("size", [1, 5, 200])
@pytest.mark.parametrize("scale", [1, 1e6, 1e30, np.inf, np.nan])
def test_one_unit_moves_the_sum_by_the_clip_norm_at_most(model, size, scale):
    others = vectors(0, 20, group=np.arange(20) // np.repeat([1, 5], 10) + np.repeat([0, 50], 10))
    unit = vectors(100, 100 + size, group=np.full(size, "odd"))
    x = unit.x.copy()
    x[0] *= scale
    recipe = recipe_of({"model": model}, clip=0.01, **WHOLE)
    [without] = Spy(recipe).train(others)
    [moved] = Spy(recipe).train(Batch.concat([replace(unit, x=x), others]))
    assert (moved - without).norm() <= 0.01 * (1 + 1e-4)
    if scale == 1:
        assert (moved - without).norm() == pytest.approx(0.01, rel=1e-4)
    if not np.isfinite(scale) and size <= 64:
        assert (moved - without).norm() < 1e-6


def test_gradients_that_cancel_are_never_taken_for_smaller_than_they_are():
    torch.manual_seed(0)
    inputs, outputs = 1e3 * torch.randn(50, 1, 30), torch.randn(50, 1, 20)
    inputs = torch.cat([inputs, inputs + 0.01 * torch.randn(50, 1, 30)], dim=1)
    outputs = torch.cat([outputs, -outputs], dim=1)
    exact = (outputs.double().mT @ inputs.double()).square().sum(dim=(1, 2))
    assert (Factored(nn.Linear(30, 20).weight, inputs, outputs).squares() >= exact).all()


def test_no_pass_holds_more_records_than_the_batch_size():
    spy, sizes = Spy(recipe_of({"batch_size": 8}, **WHOLE)), []
    spy.network.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0])))
    spy.train(vectors(0, 80, group=np.r_[np.arange(20), 100 + np.arange(30) // 3, [999] * 30]))
    assert (max(sizes), sum(sizes)) == (8, 20 + 30 + 8)


@pytest.mark.parametrize(
    "keys", [{"dropout": 0.5}, {"augment": "crop"}, {"augment": "crop", "augment_once": True}]
)
def test_dropout_and_augmentation_apply_and_only_a_single_copy_repeats(keys):
    records = images("abc")
    [plain] = Spy(recipe_of(**WHOLE), IMAGES).train(records)
    first, second = (Spy(recipe_of(keys, **WHOLE), IMAGES).train(records)[0] for _ in range(2))
    assert not torch.allclose(first, plain)
    assert torch.equal(first, second) == ("augment_once" in keys)
