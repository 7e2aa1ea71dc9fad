"""The training images of MNIST or Fashion-MNIST, from their publishers' IDX files."""

import gzip
import math
import struct
import zlib
from pathlib import Path
from typing import Literal

import numpy as np

from ...batch import Array
from ...errors import InputError
from ..downloads import cache_folder, fetch

Kind = Literal["MNIST", "FashionMNIST"]
"""torchvision's names, of its classes and of their folders."""

SIDE = 28
_IMAGES, _LABELS = "train-images-idx3-ubyte", "train-labels-idx1-ubyte"
_MOST_IMAGES = 1_000_000
_BYTES = 0x08  # IDX's code for unsigned bytes


def read_mnist(kind: Kind, path: Path | None) -> tuple[Array, Array]:
    """Images of shape (count, 28, 28), and their labels. Without a path they are downloaded."""
    root = path.expanduser() if path else _download(kind)
    try:
        images, labels = _read(_find(root, kind, _IMAGES), 3), _read(_find(root, kind, _LABELS), 1)
        if len(images) != len(labels):
            raise ValueError(f"it has {len(images):,} images but {len(labels):,} labels")
        if labels.max(initial=0) > 9:
            raise ValueError(f"it has the label {labels.max()}, and not only 0 to 9")
    except (OSError, ValueError) as error:
        raise InputError(
            f"cannot read {kind} from {root}: {error}. Set data.path to a folder with the "
            f"publisher's {_IMAGES} and {_LABELS}, gzipped or not."
        ) from error
    return images, labels


def _download(kind: Kind) -> Path:
    folder = cache_folder() / kind / "raw"
    for name in (f"{_IMAGES}.gz", f"{_LABELS}.gz"):
        if not (folder / name).exists():
            from torchvision import datasets

            publisher = getattr(datasets, kind)
            urls = [mirror + name for mirror in publisher.mirrors]
            fetch(kind, urls, dict(publisher.resources)[name], folder / name)
    return folder


def _find(root: Path, kind: Kind, name: str) -> Path:
    if not root.is_dir():
        raise ValueError("it is not a folder" if root.exists() else "there is no such folder")
    # Some unpackers write a dot before "idx", or put each file in a folder of its own name.
    dotted = name.replace("-idx", ".idx")
    for folder in (root / kind / "raw", root / "raw", root, root / name):
        for spelling in (name, dotted, f"{name}.gz", f"{dotted}.gz"):
            if (folder / spelling).is_file():
                return folder / spelling
    raise ValueError(f"it has no file {name}")


def _read(file: Path, axes: int) -> Array:
    with file.open("rb") as start:
        packed = start.read(2) == b"\x1f\x8b"  # a browser may unpack a file and keep its name
    try:
        with gzip.open(file) if packed else file.open("rb") as stream:
            magic, *shape = struct.unpack(f">{1 + axes}I", stream.read(4 + 4 * axes))
            if magic != _BYTES << 8 | axes or shape[1:] != [SIDE] * (axes - 1):
                what = "labels" if axes == 1 else f"{SIDE} × {SIDE} images"
                raise ValueError(f"{file.name} is not an IDX file of {what}")
            if shape[0] > _MOST_IMAGES:
                raise ValueError(f"{file.name} has over {_MOST_IMAGES:,} records")
            # Reading past the end makes gzip compare its checksum.
            content = stream.read(math.prod(shape) + 1)
    except (struct.error, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"{file.name} is damaged ({error})") from error
    if len(content) != math.prod(shape):
        raise ValueError(f"{file.name} does not hold the {shape[0]:,} records that it declares")
    return np.frombuffer(content, np.uint8).reshape(shape)
