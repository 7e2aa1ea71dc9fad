"""Random changes to images that keep their labels. No image's change depends on another image."""

import hashlib
import math
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import grid_sample, pad

from ...streams.batch import Array
from ..networks.device import send

if TYPE_CHECKING:
    from ..settings import LearnerSettings

_AREA = 0.7, 1.0
_WIDEST = 4 / 3
_TRIES = 10
_DRAWS = 3 + 2 * _TRIES
"""Uniform numbers for each image: its flip, two for its place, and the shapes to try."""
_CHUNK = 1_000_000
"""Values that are floats at one time."""
_ONCE = -1
"""The seed of the copies that are trained on. No probe's seed is negative."""


def augment(images: Tensor, kind: str) -> Tensor:
    """A fresh draw for each of the images (rows, height, width, channels), on their device."""
    if kind == "none" or not len(images):
        return images
    draws = torch.rand(len(images), _DRAWS, dtype=torch.float64)
    return _KINDS[kind](images, draws)


def augmented(images: Array, kind: str, seed: int) -> Array:
    """A copy of each image that depends on nothing but its pixels and the seed."""
    if kind == "none" or not len(images):
        return images
    images = np.ascontiguousarray(images)
    salt = str(seed).encode()
    digests = (hashlib.sha256(image.data).digest() for image in images)
    noise = b"".join(hashlib.shake_128(salt + digest).digest(4 * _DRAWS) for digest in digests)
    draws = torch.tensor(np.frombuffer(noise, "<u4").reshape(-1, _DRAWS) / 2**32)
    copies, rows = np.empty_like(images), max(1, _CHUNK // images[0].size)
    for start in range(0, len(images), rows):
        part = slice(start, start + rows)
        copies[part] = _KINDS[kind](torch.tensor(images[part]), draws[part]).numpy()
    return copies


def training_copies(images: Array, settings: "LearnerSettings") -> Array:
    """What trains in the images' place under `augment_once`: the same for every model and run."""
    return augmented(images, settings.augment, _ONCE) if settings.augment_once else images


def _shift_flip(images: Tensor, draws: Tensor) -> Tensor:
    """Move by up to an eighth of each side, which is CIFAR's four pixels, and fill with black."""
    count, height, width, channels = images.shape
    down, across = max(1, height // 8), max(1, width // 8)
    rows = (draws[:, 1:2] * (2 * down + 1)).long() + torch.arange(height)
    columns = (draws[:, 2:3] * (2 * across + 1)).long() + torch.arange(width)
    columns = torch.where(draws[:, :1] < 0.5, columns.flip(1), columns)
    rows += (height + 2 * down) * torch.arange(count).unsqueeze(1)
    starts, columns = (send(t, images.device) for t in (rows * (width + 2 * across), columns))
    pixels = pad(images, (0, 0, across, across, down, down)).reshape(-1, channels)
    places = starts.unsqueeze(2) + columns.unsqueeze(1)
    return pixels.index_select(0, places.flatten()).view(images.shape)


def _crop(images: Tensor, draws: Tensor) -> Tensor:
    """Enlarge a random box to the whole image, and flip half of them."""
    areas, aspects = draws[:, 3:].chunk(2, dim=1)
    areas = _AREA[0] + (_AREA[1] - _AREA[0]) * areas
    aspects = torch.exp((2 * aspects - 1) * math.log(_WIDEST))
    boxes = torch.stack([areas * aspects, areas / aspects], dim=2).sqrt()
    # As in torchvision: the first box that fits, or else the whole image.
    boxes = torch.cat([boxes, torch.ones_like(boxes[:, :1])], dim=1)
    first = (boxes <= 1).all(dim=2).byte().argmax(dim=1)
    size = boxes[torch.arange(len(boxes)), first]
    centre = (2 * draws[:, 1:3] - 1) * (1 - size)
    size[:, 0] *= torch.where(draws[:, 0] < 0.5, -1, 1)
    across, down = (
        send((centre[:, [axis]] + size[:, [axis]] * _centres(side)).float(), images.device)
        for axis, side in enumerate((images.shape[2], images.shape[1]))
    )
    grid = torch.stack(torch.broadcast_tensors(across.unsqueeze(1), down.unsqueeze(2)), dim=3)
    planes = images.permute(0, 3, 1, 2).float()
    # A box may end within half a pixel of the edge, where reflection repeats the edge.
    cropped = grid_sample(planes, grid, padding_mode="reflection", align_corners=False)
    cropped = cropped if images.is_floating_point() else cropped.round_()
    return cropped.permute(0, 2, 3, 1).to(images.dtype).contiguous()


def _centres(pixels: int) -> Tensor:
    """Of the pixels along a side that runs from -1 to 1."""
    return (2 * torch.arange(pixels, dtype=torch.float64) + 1) / pixels - 1


_KINDS = {"shift_flip": _shift_flip, "crop": _crop}
