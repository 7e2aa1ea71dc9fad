"""A folder of images, as a rule with one folder for each class."""

import logging
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from ...batch import Array, Batch, Rejected
from ...columns.guesses import lookalike_warnings
from ...dataset import Dataset, DataSettings, Schema
from ...errors import InputError
from ...tables.ordering import natural_order
from ...tables.parts import files_in, parts_among
from ..keys import FOLDER_KEYS, refuse_other_keys
from .cohort_counts import CohortCounts
from .image_columns import describe
from .image_files import FAULTS, name_text, open_image, read_image
from .quota import Quota
from .targets import NO_LABEL, Targets, as_test

_log = logging.getLogger(__name__)
_SUFFIXES = {
    *(".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm"),
    *(".heic", ".heif", ".avif"),  # not read, but rejected with a reason and not passed over
}
_USUAL_SIDE = 64
_SAMPLE = 500
_BATCH_BYTES = 1 << 20
_LARGEST_MATCH = 100
"""Keeping larger matches together would sort the stream, not shuffle it."""
_UNGROUPED = (
    "Images have a match but no group. If matched images show one person or thing, name the same "
    "column as data.group: otherwise it is both trained on and held out, which hides leakage."
)

ImageShape = tuple[int, int, int]


def is_one(path: Path) -> bool:
    """Whether it is a folder, and not one of a table's parts without any image."""
    return path.is_dir() and bool(_walk(path)[0] or not parts_among(files_in(path)))


def load(settings: DataSettings, seed: int) -> Dataset:
    root = settings.path
    assert root is not None
    refuse_other_keys(settings, FOLDER_KEYS, "a folder of images")
    images, entries = _walk(root)
    listing, cohort_counts = describe(root, images, settings), CohortCounts(settings)
    files = listing.files
    cohort_counts.add(listing.records)
    shape = _shape(root, files, settings.image_size)
    schema = Schema(listing.classes, shape, sources=cohort_counts.sources())
    listed = _shuffled(listing.records, seed)
    aside, labelled = Targets(settings).holds(listed), listed.labelled
    training, tests = _by_cohort(listed[~aside], cohort_counts), listed[aside & labelled]
    training = training[Quota(settings.limit).admits(training.cohort, len(training))]
    tests = as_test(tests[Quota(settings.limit).admits(tests.domain, len(tests))])
    warnings = lookalike_warnings(schema.classes)
    if settings.match and not settings.group:
        warnings.append(_UNGROUPED)

    def records() -> Iterator[Batch | Rejected]:
        _log.info(
            f"{root} has {len(files):,} images of {len(schema.classes):,} classes. "
            f"They are shuffled, and read as {shape[0]} × {shape[1]} pixels in "
            f"{'grey' if shape[2] == 1 else 'colour'}. {entries - len(files):,} other files are "
            "passed over."
        )
        for sentence in cohort_counts.sentences():
            _log.info("%s", sentence)
        for warning in warnings:
            _log.warning("Warning: %s", warning)
        yield from _read(root, files, training, shape)
        yield from listing.rejected
        for path in _paths(root, files, listed[aside & ~labelled]):
            yield Rejected(name_text(path), NO_LABEL)
        # Only this stream carries dead letters, so broken test images are looked for again.
        yield from (i for i in _read(root, files, tests, shape) if isinstance(i, Rejected))

    def evaluation() -> Iterator[Batch]:
        return (item for item in _read(root, files, tests, shape) if isinstance(item, Batch))

    return Dataset(schema, records, evaluation, len(training), " ".join(warnings))


def _walk(root: Path) -> tuple[list[str], int]:
    """The images, as paths from `root`, and the number of all files."""

    def refuse(error: OSError) -> None:
        raise InputError(f"cannot read {error.filename}: {error.strerror}. Check the path.")

    images, entries, seen = [], 0, set()
    for folder, folders, names in os.walk(root, onerror=refuse, followlinks=True):
        if (real := Path(folder).resolve()) in seen:  # a link back up would never end
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        parts = Path(folder).relative_to(root).parts
        images += ["/".join((*parts, name)) for name in sorted(names) if _is_image(name)]
        entries += len(names)
    return images, entries


def _is_image(name: str) -> bool:
    return not name.startswith(".") and Path(name).suffix.lower() in _SUFFIXES


def _shuffled(records: Batch, seed: int) -> Batch:
    """The images of a match stay together, so that they meet in one window."""
    records = records[np.random.default_rng(seed).permutation(len(records))]
    if records.match is None:
        return records
    _, first, match, sizes = np.unique(records.match, True, True, True)
    if sizes.max(initial=0) > _LARGEST_MATCH:
        return records
    return records[np.argsort(first[match], kind="stable")]


def _by_cohort(records: Batch, cohort_counts: CohortCounts) -> Batch:
    if records.cohort is None:
        return records
    ranks = {name: rank for rank, name in enumerate(natural_order(sorted(cohort_counts.cohorts())))}
    return records[np.argsort([ranks[name] for name in records.cohort], kind="stable")]


def _shape(root: Path, files: list[str], side: int | None) -> ImageShape:
    """Small images of one size keep it. It is judged by an even sample of the files."""
    sizes, grey = set(), True
    for file in files[:: max(1, len(files) // _SAMPLE)]:
        try:
            with open_image(root / file) as image:
                sizes.add(image.size)
                grey = grey and Image.getmodebase(image.mode) == "L" and image.mode != "P"
        except FAULTS:
            continue
    if not sizes:
        raise InputError(f"no image in {root} can be read. Save them as JPEG or PNG.")
    width, height = min(sizes)
    if side or len(sizes) > 1 or max(width, height) > _USUAL_SIDE:
        width = height = side or min(_USUAL_SIDE, max(map(max, sizes)))
    return height, width, 1 if grey else 3


def _paths(root: Path, files: list[str], records: Batch) -> list[Path]:
    return [root / files[int(place)] for place in records.x[:, 0]]


def _read(
    root: Path, files: list[str], records: Batch, shape: ImageShape
) -> Iterator[Batch | Rejected]:
    step = max(1, _BATCH_BYTES // int(np.prod(shape)))
    for start in range(0, len(records), step):
        part, read, rejected = records[start : start + step], {}, []
        for row, path in enumerate(_paths(root, files, part)):
            try:
                read[row] = _pixels(path, shape)
            except FAULTS as error:
                reason = f"the image cannot be read ({name_text(str(error))})"
                rejected.append(Rejected(name_text(path), reason))
        if read:
            yield replace(part[np.array([*read])], x=np.stack([*read.values()]))
        yield from rejected


def _pixels(path: Path, shape: ImageShape) -> Array:
    height, width, channels = shape
    image = read_image(path, "L" if channels == 1 else "RGB", enough=2 * max(shape))
    if image.size != (width, height):
        image = ImageOps.fit(image, (width, height), Image.Resampling.BILINEAR)
    return np.asarray(image).reshape(shape)
