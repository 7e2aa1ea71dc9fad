import copy

import pytest
import safetensors.torch
import torch
from torch import nn
from torch.overrides import TorchFunctionMode
from torchvision.models import DenseNet, ResNet
from torchvision.models.efficientnet import FusedMBConv, FusedMBConvConfig, MBConv, MBConvConfig
from torchvision.models.resnet import BasicBlock, Bottleneck

from privdrift.learners.factory import build_learner
from privdrift.learners.interfaces import WEIGHTS
from privdrift.learners.networks.dp_convert import convert
from privdrift.learners.recipe import Recipe
from privdrift.learners.settings import LearnerSettings
from privdrift.streams import Schema
from support.private import recipe_of

MODELS = {
    "basic": lambda norm: BasicBlock(8, 8, norm_layer=norm),
    "bottleneck": lambda norm: Bottleneck(8, 2, norm_layer=norm),
    "shortcut": lambda norm: BasicBlock(8, 4, downsample=nn.Conv2d(8, 4, 1), norm_layer=norm),
    "inverted": lambda norm: MBConv(MBConvConfig(2, 3, 1, 8, 8, 1), 0.0, norm),
    "strided": lambda norm: MBConv(MBConvConfig(2, 3, 2, 8, 8, 1), 0.0, norm),
    "fused": lambda norm: FusedMBConv(FusedMBConvConfig(2, 3, 1, 8, 8, 1), 0.0, norm),
}


class InPlace(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.found = []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, kwargs or {}
        if kwargs.get("inplace") or name == "__iadd__" or name == name.rstrip("_") + "_":
            self.found.append(name)
        return function(*args, **kwargs)


def run(module, x):
    with InPlace() as mode:
        return module(x), mode.found


@pytest.mark.parametrize("name", MODELS)
def test_torchvisions_blocks_compute_the_same_with_nothing_in_place(name):
    block, x = MODELS[name](lambda channels: nn.GroupNorm(1, channels)), torch.randn(2, 8, 6, 6)
    before, found = run(block, x)
    after, left = run(convert(block), x)
    assert (bool(found), left) == (True, [])
    assert torch.allclose(before, after, atol=1e-6)


def test_densenet_keeps_its_head_with_nothing_in_place():
    converted, x = convert(DenseNet(4, (1, 1), 8, num_classes=3)), torch.randn(2, 3, 32, 32)
    after, left = run(converted, x)
    assert left == []
    assert torch.allclose(DenseNet.forward(converted, x), after, atol=1e-6)


@pytest.mark.parametrize(
    ("model", "shape"),
    [
        (lambda: ResNet(BasicBlock, [1, 1, 1, 1], 3), (3, 8, 8)),
        (lambda: nn.Sequential(nn.Linear(4, 32), nn.BatchNorm1d(32)), (4,)),
        (lambda: nn.Sequential(nn.Conv2d(3, 32, 2), nn.BatchNorm2d(32)), (3, 2, 2)),
    ],
)
def test_in_training_a_records_output_depends_on_it_and_on_no_other(model, shape):
    converted, x = convert(model()).train(), torch.randn(3, *shape)
    together = converted(x)
    assert torch.allclose(converted(x[:1]), together[:1], atol=1e-4)
    assert (together[0] - together[1]).abs().max() > 0.01
    assert not list(copy.deepcopy(converted).buffers())


def test_weights_trained_with_batch_normalisation_load_with_their_scales(tmp_path):
    schema, file = Schema(("a", "b"), (8, 8, 1)), str(tmp_path / "start.safetensors")
    plain = build_learner(Recipe(LearnerSettings(model="small_cnn")), schema, b"one", b"")
    given = {n: t + 1 for n, t in safetensors.torch.load(plain.snapshot()[WEIGHTS]).items()}
    safetensors.torch.save_file(given, file)
    recipe = recipe_of({"model": "small_cnn", "weights": file}, noise=1)
    learner = build_learner(recipe, schema, b"other", b"")
    learner.begin()
    loaded = safetensors.torch.load(learner.snapshot()[WEIGHTS])
    assert set(loaded) == {n for n in given if "running" not in n and "tracked" not in n}
    assert all(torch.equal(tensor, given[name]) for name, tensor in loaded.items())
