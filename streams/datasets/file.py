"""The user's own data: a table in any format that `read_table` knows, or a folder of images."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from ..batch import Batch
from ..columns.convert import convert
from ..columns.guesses import is_image_shape
from ..columns.lists import usual_shape
from ..dataset import Dataset, DataSettings
from ..dead_letters import Rejected
from ..errors import InputError
from . import image_folder
from .file_scan import Scan, read_pieces, scan_file
from .regroup import regrouped

_log = logging.getLogger(__name__)


def load(settings: DataSettings, seed: int) -> Dataset:
    if _path(settings).is_dir():
        return image_folder.load(settings, seed)
    scan = scan_file(settings)

    def records() -> Iterator[Batch | Rejected]:
        for sentence in scan.sentences:
            _log.info("%s", sentence)
        for warning in scan.warnings:
            _log.warning("Warning: %s", warning)
        items = _converted(settings, scan)
        items = _limited(items, settings.limit) if settings.limit else items
        return regrouped(items, scan.cohorts) if scan.cohorts else items

    return Dataset(scan.layout.schema(), records, size=scan.size, note=" ".join(scan.warnings))


def holds_images(settings: DataSettings) -> bool:
    """Judged by the first rows, so that a model can be chosen before the file is read."""
    if _path(settings).is_dir():
        return True
    with closing(read_pieces(settings, lambda _: None)) as pieces:
        piece = next(pieces)
    shapes = (usual_shape(c) for name, c in piece.columns.items() if name not in settings.ignore)
    return any(shape and is_image_shape(shape) for shape in shapes)


def _path(settings: DataSettings) -> Path:
    if settings.path is None:
        raise InputError("the data set 'file' needs a path. Give --data, or set data.path.")
    if settings.path.exists() and not (settings.path.is_dir() or settings.path.is_file()):
        raise InputError(f"{settings.path} is read twice, so it cannot be a pipe. Save it first.")
    return settings.path


def _converted(settings: DataSettings, scan: Scan) -> Iterator[Batch | Rejected]:
    unread: list[Rejected] = []
    for piece in read_pieces(settings, unread.append):
        done = convert(piece, scan.layout)
        yield done.batch
        yield from (*unread, *done.rejected)
        unread.clear()
    yield from unread


def _limited(items: Iterator[Batch | Rejected], limit: int) -> Iterator[Batch | Rejected]:
    taken: Counter[str] = Counter()
    for item in items:
        if isinstance(item, Rejected):
            yield item
            continue
        if item.cohort is None and taken[""] >= limit:
            return
        kept = []
        for cohort in [""] * len(item) if item.cohort is None else item.cohort:
            taken[cohort] += 1
            kept.append(taken[cohort] <= limit)
        yield item[np.array(kept, bool)]
