"""A folder with one folder of images for each class."""

import logging
import os
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from ..batch import Array, Batch
from ..columns.infer import class_order
from ..columns.layout import ROLES
from ..columns.limits import MAX_CLASSES, MAX_IMAGE_PIXELS
from ..dataset import Dataset, DataSettings, Schema
from ..dead_letters import Rejected
from ..errors import InputError
from ..tables.names import tidy

_log = logging.getLogger(__name__)
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_SUFFIXES = {
    *(".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm"),
    *(".heic", ".heif", ".avif"),  # not read, but rejected with a reason and not passed over
}
_SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation"}
_USUAL_SIDE = 64
_SAMPLE = 500
_BATCH_BYTES = 1 << 20
_FAULTS = (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError)


def load(settings: DataSettings, seed: int) -> Dataset:
    root = settings.path
    assert root is not None
    for key in (*ROLES, "attributes"):
        if key != "label" and getattr(settings, key):
            raise InputError(
                f"{root} is a folder of images, with no columns. Leave out data.{key}."
            )
    by_class, strays = _listing(root)
    classes = class_order(by_class)
    files = [(file, label) for label, name in enumerate(classes) for file in by_class[name]]
    shape = _shape(root, [file for file, _ in files], settings.image_size)
    order = np.random.default_rng(seed).permutation(len(files))[: settings.limit]

    def records() -> Iterator[Batch | Rejected]:
        _log.info(
            f"{root} has {len(files):,} images of {len(classes):,} classes, one a folder. "
            f"They are shuffled, and read as {shape[0]} × {shape[1]} pixels in "
            f"{'grey' if shape[2] == 1 else 'colour'}. {strays:,} other files are passed over."
        )
        step = max(1, _BATCH_BYTES // int(np.prod(shape)))
        for start in range(0, len(order), step):
            yield from _read(root, [files[at] for at in order[start : start + step]], shape)

    return Dataset(Schema(classes, shape), records, size=len(order))


def _listing(root: Path) -> tuple[dict[str, list[str]], int]:
    """Each class's images, as paths from `root`, and the number of other files."""

    def refuse(error: OSError) -> None:
        raise InputError(f"cannot read {error.filename}: {error.strerror}. Check the path.")

    by_class: dict[str, list[str]] = {}
    strays, nested, seen = 0, set(), set()
    for folder, folders, names in os.walk(root, onerror=refuse, followlinks=True):
        if (real := Path(folder).resolve()) in seen:  # a link back up would never end
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        parts = Path(folder).relative_to(root).parts
        images = sorted(name for name in names if parts and _is_image(name))
        strays += len(names) - len(images)
        if images:
            by_class.setdefault(_text(parts[0]), []).extend("/".join((*parts, n)) for n in images)
            nested |= set(parts[:-1][:1])
    if splits := sorted((name for name in nested if name.lower() in _SPLITS), key=_not_training):
        raise InputError(
            f"the folders in {root} are splits, not classes. Name one, such as {root / splits[0]}."
        )
    if not 2 <= len(by_class) <= MAX_CLASSES:
        raise InputError(
            f"{root} has {len(by_class):,} folders of images. Give from 2 to {MAX_CLASSES:,}, one "
            "for each class, or name a table's file."
        )
    return by_class, strays


def _not_training(name: str) -> tuple[bool, str]:
    return not name.lower().startswith("train"), name


def _is_image(name: str) -> bool:
    return not name.startswith(".") and Path(name).suffix.lower() in _SUFFIXES


def _text(name: str) -> str:
    """A file's name may not be Unicode."""
    return tidy(os.fsencode(name).decode(errors="backslashreplace"))


def _shape(root: Path, files: list[str], side: int | None) -> tuple[int, int, int]:
    """Small images of one size keep it. It is judged by an even sample of the files."""
    sizes, grey = set(), True
    for file in files[:: max(1, len(files) // _SAMPLE)]:
        try:
            with _open(root / file) as image:
                sizes.add(image.size)
                grey = grey and Image.getmodebase(image.mode) == "L" and image.mode != "P"
        except _FAULTS:
            continue
    if not sizes:
        raise InputError(f"no image in {root} can be read. Save them as JPEG or PNG.")
    width, height = min(sizes)
    if side or len(sizes) > 1 or max(width, height) > _USUAL_SIDE:
        width = height = side or min(_USUAL_SIDE, max(map(max, sizes)))
    return height, width, 1 if grey else 3


def _read(
    root: Path, files: list[tuple[str, int]], shape: tuple[int, int, int]
) -> Iterator[Batch | Rejected]:
    read, rejected = [], []
    for file, label in files:
        try:
            read.append((_pixels(root / file, shape), label, _text(file)))
        except _FAULTS as error:
            reason = f"the image cannot be read ({_text(str(error))})"
            rejected.append(Rejected(_text(str(root / file)), reason))
    if read:
        images, labels, ids = zip(*read, strict=True)
        yield Batch(np.stack(images), np.array(labels), id=np.array(ids, dtype=object))
    yield from rejected


def _open(path: Path) -> Image.Image:
    if not path.is_file():
        raise OSError("it is not a file")
    with warnings.catch_warnings(action="ignore"):
        image = Image.open(path, formats=_FORMATS)
    if image.width * image.height > MAX_IMAGE_PIXELS:
        image.close()
        raise ValueError(f"it has more pixels than the limit of {MAX_IMAGE_PIXELS:,}")
    return image


def _pixels(path: Path, shape: tuple[int, int, int]) -> Array:
    height, width, channels = shape
    with _open(path) as stored:
        enough = 2 * max(shape)
        stored.draft(None, (enough, enough))  # a JPEG decodes far faster at a smaller scale
        image = ImageOps.exif_transpose(stored)
    if image.mode.startswith("I"):  # 16 bits, which `convert` would clip and not scale
        image = Image.fromarray((np.asarray(image) >> 8).clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    image = image.convert("L" if channels == 1 else "RGB")
    if image.size != (width, height):
        image = ImageOps.fit(image, (width, height), Image.Resampling.BILINEAR)
    return np.asarray(image).reshape(shape)
