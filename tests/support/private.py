"""DP learners on small data, and models of a user's own that make clipping hard."""

from dataclasses import replace

import numpy as np
import torch
from torch import nn

from privdrift.learners.interfaces import NO_RUN
from privdrift.learners.networks.network import build_network
from privdrift.learners.private.noise import Randomness
from privdrift.learners.private.settings import DpSettings
from privdrift.learners.recipe import Recipe
from privdrift.learners.settings import LearnerSettings
from privdrift.learners.training.descent import build_descent
from privdrift.streams import Batch, Schema
from privdrift.streams.datasets import digits

VECTORS = Schema(("a", "b", "c"), (4,))
CANARY_RUN = (
    *("data.name=support.private:one_week", "data.limit=100", "learner.epochs=1"),
    *("learner.learning_rate=0.01", "dp.epsilon=0.5", "dp.rate=0.25", "dp.steps=60"),
    *("dp.canaries=200", "dp.seed=1"),
)
"""For `run_jobs`: a learner that memorises its canaries once its noise is switched off."""


def recipe_of(learner=(), sections=(), **dp):
    settings = LearnerSettings(**{"model": "mlp", "device": "cpu"} | dict(learner))
    return Recipe(settings, dp=DpSettings(**dp), **dict(sections))


def vectors(start, stop, **columns):
    random = np.random.default_rng(start)
    y = random.integers(3, size=stop - start)
    x = random.normal(size=(len(y), 4)) + 4 * np.eye(4)[y]
    return Batch(x, y, id=np.arange(start, stop), **columns)


def one_week(settings, seed):
    dataset = digits.load(settings, seed)
    week = dataset.records()[0]
    return replace(dataset, records=lambda: [week], size=len(week), note="")


def switch_noise_off(monkeypatch):
    monkeypatch.setattr(Randomness, "noise", lambda _, size, __, at: torch.zeros(size, device=at))


class Spy:
    """A descent whose optimiser moves nothing, and keeps each step's gradient as one vector."""

    def __init__(self, recipe, schema=VECTORS, context=NO_RUN):
        torch.manual_seed(0)
        self.network = build_network(recipe, schema).to(recipe.learner.device)
        self.parameters = [p for p in self.network.parameters() if p.requires_grad]
        self.descent = build_descent(recipe, self.network, self, b"key", context)
        self.gradients = []

    def step(self):
        self.gradients.append(torch.cat([p.grad.flatten() for p in self.parameters]))

    def zero_grad(self):
        self.network.zero_grad()

    def train(self, records, window=1, epochs=1):
        """The gradients of a whole window's steps."""
        self.gradients = []
        epoch = self.descent.open(records, window, epochs)
        for number in range(1, epochs + 1):
            assert epoch(number) is None
        self.descent.close(records, window)
        return self.gradients


def tiny(shape, classes):
    return nn.Sequential(nn.Flatten(), nn.Linear(int(np.prod(shape)), classes))


class Mixed(nn.Module):
    """Every kind of convolution, changes in place, a frozen weight and a layer on a sequence."""

    def __init__(self, shape, classes):
        super().__init__()
        self.first = nn.Conv2d(shape[0], 4, (3, 2), (2, 1), (1, 2), (1, 2))
        self.grouped = nn.Conv2d(4, 8, 3, padding=1, groups=2, padding_mode="reflect")
        self.norm, self.same = nn.BatchNorm2d(8), nn.Conv2d(8, 8, 3, padding="same")
        self.depthwise = nn.Conv2d(8, 8, 3, 2, groups=8)
        self.places, self.layer_norm = nn.Linear(8, 16), nn.LayerNorm(16)
        self.head = nn.Linear(16, classes)
        self.first.bias.requires_grad = False

    def forward(self, x):
        x = self.norm(self.grouped(self.first(x).relu_()))
        out = self.same(x)
        out += x
        x = self.places(self.depthwise(out).flatten(2).mT).relu_()
        return self.head(self.layer_norm(x).mean(dim=1))


class Odd(nn.Module):
    def __init__(self, shape, classes):
        super().__init__()
        self.inner, self.head = nn.Linear(shape[0], shape[0]), nn.Linear(shape[0], classes)


class Centring(Odd):
    def forward(self, x):
        x = self.inner(x)
        return self.head(x - x.mean(dim=0) / 2 if self.training else x)


class Twice(Odd):
    def forward(self, x):
        return self.head(self.inner(self.inner(x).tanh()))


class Borrowing(Odd):
    def forward(self, x):
        return self.head(self.inner(x).tanh() @ self.inner.weight)


class Remembering(Odd):
    def __init__(self, shape, classes):
        super().__init__(shape, classes)
        self.register_buffer("seen", torch.zeros(shape))

    def forward(self, x):
        self.seen += x.mean(dim=0)
        return self.head(self.inner(x))
