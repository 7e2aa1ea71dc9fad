"""MNIST and Fashion-MNIST, in which a domain is an angle, and MNIST with a tell-tale colour.

Every domain turns the same base images, so a base image is both the match and the unit.
"""

from functools import cache, partial

import numpy as np
from PIL import Image, ImageColor

from ...batch import Array, Batch
from ...dataset import Dataset, DataSettings, Schema
from ...errors import InputError
from ...seeds import generator
from .domain_stream import Domains, choose_domains, domain_dataset, number_name, split_sizes
from .mnist_files import SIDE, Kind, read_mnist

USUAL = Domains(("15", "30", "45", "60", "75"), ("0", "90"))
COLOURED = 0.7
_COLOURS = "red blue green orange yellow brown pink magenta olive cyan"
_PALETTE = np.array([ImageColor.getrgb(name) for name in _COLOURS.split()], np.uint16)
_CLOTHES = (
    *("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat"),
    *("Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
)
_TEST_SEED = 0
"""The test images and their colours are the same in every run."""


def _load(settings: DataSettings, seed: int, kind: Kind, *, colours: bool) -> Dataset:
    domains = choose_domains(settings, USUAL, lambda text: number_name(text, 0, 359, "an angle"))
    images, labels = read_mnist(kind, settings.path)
    bases = _base_images(settings, seed, len(labels))
    sizes = {(name, s): len(bases[s]) for name in domains.all for s in domains.splits(name)}
    if colours:
        sizes |= {(name, "permuted"): len(bases["test"]) for name in domains.targets}
    side = settings.image_size or SIDE

    def read(angle: str, split: str, rows: slice) -> Batch:
        permuted = split == "permuted"
        split = "test" if permuted else split
        chosen = bases[split][rows]
        x, y = _turned(_scaled(images[chosen], side), float(angle)), labels[chosen]
        attributes = {}
        if colours:
            coins = generator(_TEST_SEED if split == "test" else seed, "colours", angle, split)
            tinted = coins.random(len(bases[split]))[rows] < COLOURED
            x = _tinted(x, np.where(tinted[:, None], _PALETTE[(y + permuted) % 10], 255))
            attributes["coloured"] = np.where(tinted, "yes", "no")
        names = chosen.astype(str).astype(object)
        ids = names + (f"/{angle}/permuted" if permuted else f"/{angle}")
        return Batch(x, y, id=ids, group=names, match=names, attributes=attributes)

    classes = tuple("0123456789") if kind == "MNIST" else _CLOTHES
    schema = Schema(classes, (side, side, 3 if colours else 1))
    return domain_dataset(settings, schema, domains, sizes, read)


mnist = partial(_load, kind="MNIST", colours=False)
fashion = partial(_load, kind="FashionMNIST", colours=False)
coloured = partial(_load, kind="MNIST", colours=True)


def _base_images(settings: DataSettings, seed: int, count: int) -> dict[str, Array]:
    """Each split's rows in the files. No row is in two."""
    sizes = split_sizes(settings, train=2000, validation=400, test=2000)
    if (needed := sum(sizes.values())) > count:
        raise InputError(
            f"the three splits need {needed:,} different images, but the files have {count:,}. "
            "Lower data.limit or data.test_size."
        )
    test, rest = np.split(generator(_TEST_SEED, "test images").permutation(count), [sizes["test"]])
    rest = generator(seed, "base images").permutation(rest)[: needed - len(test)]
    return {"train": rest[: sizes["train"]], "validation": rest[sizes["train"] :], "test": test}


def _scaled(images: Array, side: int) -> Array:
    if side == SIDE:
        return images
    bilinear = Image.Resampling.BILINEAR
    return np.stack([np.asarray(Image.fromarray(x).resize((side, side), bilinear)) for x in images])


def _turned(images: Array, angle: float) -> Array:
    """Counter-clockwise, by nearest neighbour, on black. The result has one channel."""
    count, side, _ = images.shape
    with_black = np.pad(images.reshape(count, -1), ((0, 0), (1, 0)))
    return with_black.take(_origins(side, angle), axis=1)[..., None]


@cache
def _origins(side: int, angle: float) -> Array:
    """Where each pixel of a turned image comes from, counted from 1; 0 is outside the image."""
    places = np.arange(1, side * side + 1, dtype=np.int32).reshape(side, side)
    return np.asarray(Image.fromarray(places).rotate(angle, Image.Resampling.NEAREST))


def _tinted(grey: Array, colours: Array) -> Array:
    channels = [grey[..., 0] * colours[:, channel, None, None] for channel in range(3)]
    return np.stack([((c + 127) // 255).astype(np.uint8) for c in channels], axis=-1)
