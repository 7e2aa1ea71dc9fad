"""The built-in networks. Each factory takes one record's shape, channels first, and the classes."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool1d, interpolate, max_pool2d

from ...streams.errors import InputError
from .heads import DeepHead

Shape = tuple[int, ...]
_SMALLEST_SIDE = 32


def mlp(shape: Shape, classes: int) -> nn.Module:
    return nn.Sequential(
        nn.Flatten(),
        nn.Linear(math.prod(shape), 256),
        nn.ReLU(),
        nn.Linear(256, 256),
        nn.ReLU(),
        nn.Linear(256, classes),
    )


def slab(shape: Shape, classes: int) -> nn.Module:
    """The network of the slab experiment: one hidden layer, then two linear maps with no ReLU."""
    hidden = nn.Linear(math.prod(shape), 100), nn.ReLU()
    return nn.Sequential(
        nn.Flatten(), *hidden, DeepHead(nn.Linear(100, 100), nn.Linear(100, classes))
    )


def cnn(shape: Shape, classes: int) -> nn.Module:
    """Three convolutional blocks and two linear layers: 0.6 million weights at 32 × 32."""
    channels, height, width = _image(shape, "cnn")
    layers: list[nn.Module] = []
    for wider in (32, 64, 128):
        # Pooling first leaves a quarter of the work for the normalisation and the activation.
        layers += [
            nn.Conv2d(channels, wider, 3, padding=1, bias=False),
            _Halving(),
            nn.BatchNorm2d(wider),
            nn.ReLU(),
        ]
        channels, height, width = wider, math.ceil(height / 2), math.ceil(width / 2)
    return nn.Sequential(*layers, *_head(channels, height * width, 256, classes))


def small_cnn(shape: Shape, classes: int) -> nn.Module:
    """Three strided convolutions and two linear layers, for studies on a CPU."""
    channels, height, width = _image(shape, "small_cnn")
    layers: list[nn.Module] = []
    for wider in (16, 32, 64):
        layers += [
            nn.Conv2d(channels, wider, 3, stride=2, padding=1, bias=False),
            nn.BatchNorm2d(wider),
            nn.ReLU(),
        ]
        channels, height, width = wider, math.ceil(height / 2), math.ceil(width / 2)
    return nn.Sequential(*layers, *_head(channels, height * width, 128, classes))


class _Halving(nn.Module):
    def forward(self, input: Tensor) -> Tensor:
        """Max pooling. An audit takes half the time without the places that torch would note.

        >>> maps = torch.arange(2 * 3 * 4 * 6.0).reshape(2, 3, 4, 6).sin()
        >>> torch.equal(torch.no_grad()(_Halving())(maps), nn.MaxPool2d(2)(maps))
        True
        """
        if torch.is_grad_enabled() or input.shape[2] % 2 or input.shape[3] % 2:
            return max_pool2d(input, 2, ceil_mode=True)
        rows = torch.maximum(input[:, :, ::2], input[:, :, 1::2])
        return torch.maximum(rows[..., ::2], rows[..., 1::2])


class _Pooling(nn.AdaptiveAvgPool2d):
    def forward(self, input: Tensor) -> Tensor:
        """MPS pools only sides that the output's divide."""
        return pooled_by_products(input, 4) if input.is_mps else super().forward(input)


def pooled_by_products(maps: Tensor, side: int) -> Tensor:
    """Adaptive average pooling, as one matrix for the rows and one for the columns.

    >>> maps = torch.arange(2 * 3 * 9 * 13.0).reshape(2, 3, 9, 13).sin()
    >>> torch.allclose(pooled_by_products(maps, 4), nn.AdaptiveAvgPool2d(4)(maps), atol=1e-6)
    True
    """
    down, across = (
        adaptive_avg_pool1d(torch.eye(size, device="cpu"), side).to(maps) for size in maps.shape[2:]
    )
    return down.T @ maps @ across


def _head(channels: int, places: int, hidden: int, classes: int) -> list[nn.Module]:
    """Large maps are pooled first, so that the weights do not grow with the image."""
    pooling, places = ([_Pooling(4)], 16) if places > 64 else ([], places)
    linear = nn.Linear(channels * places, hidden), nn.ReLU(), nn.Linear(hidden, classes)
    return [*pooling, nn.Flatten(), *linear]


def _from_torchvision(name: str) -> Callable[[Shape, int], nn.Module]:
    def factory(shape: Shape, classes: int) -> nn.Module:
        from torchvision.models import get_model

        if _image(shape, name)[0] not in (1, 3):
            raise InputError(f"{name} takes grey or RGB images, not {shape[0]} channels. Use cnn.")
        network = get_model(name, num_classes=classes)
        # A hook, not a wrapper, so that the weights keep torchvision's names.
        network.register_forward_pre_hook(_large_rgb)
        return network

    return factory


efficientnet_b0 = _from_torchvision("efficientnet_b0")
resnet18 = _from_torchvision("resnet18")
densenet121 = _from_torchvision("densenet121")


def _large_rgb(network: nn.Module, inputs: tuple[Any, ...]) -> Tensor:
    (x,) = inputs
    if min(x.shape[2:]) < _SMALLEST_SIDE:
        x = interpolate(x, [max(side, _SMALLEST_SIDE) for side in x.shape[2:]], mode="bilinear")
    return x.expand(-1, 3, -1, -1)


def _image(shape: Shape, name: str) -> Shape:
    if len(shape) != 3:
        raise InputError(
            f"the model {name} takes images, but these records have the shape {shape}. Set "
            "learner.model to mlp."
        )
    return shape
