"""A torch architecture of your own: `learner.model = "own_model:small_network"`."""

import math

from torch import nn


def small_network(shape: tuple[int, ...], classes: int) -> nn.Module:
    """`shape` is one record's, channels first. The module gives one logit for each class."""
    return nn.Sequential(
        nn.Flatten(),
        nn.Linear(math.prod(shape), 128),
        nn.GELU(),
        nn.Dropout(0.1),
        nn.Linear(128, classes),
    )
