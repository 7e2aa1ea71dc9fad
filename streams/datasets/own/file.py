"""The user's own data: a table in any form that `read_table` knows, or a folder of images."""

import logging
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from ...batch import Batch, Rejected
from ...columns.guesses import is_image_shape
from ...columns.lists import usual_shape
from ...dataset import Dataset, DataSettings
from ...errors import InputError
from ..keys import TABLE_KEYS, refuse_other_keys
from . import image_folder
from .blocks import converted_blocks
from .file_scan import Scan, read_pieces, scan_file
from .quota import Quota
from .regroup import regrouped
from .targets import NO_LABEL, Targets, as_test

_log = logging.getLogger(__name__)


def load(settings: DataSettings, seed: int) -> Dataset:
    if image_folder.is_one(_path(settings)):
        return image_folder.load(settings, seed)
    refuse_other_keys(settings, TABLE_KEYS, "a table")
    targets = Targets(settings)
    scan = scan_file(settings)

    def records() -> Iterator[Batch | Rejected]:
        for sentence in scan.sentences:
            _log.info("%s", sentence)
        for warning in scan.warnings:
            _log.warning("Warning: %s", warning)
        items = _converted(settings, scan, targets)
        items = _limited(items, settings.limit) if settings.limit else items
        return regrouped(items, scan.cohorts) if scan.cohorts else items

    def evaluation() -> Iterator[Batch]:
        quota = Quota(settings.limit)
        blocks = converted_blocks(settings, scan.layout, lambda _: None)
        for _, done in blocks if settings.targets else ():
            batch = done.batch[targets.holds(done.batch) & done.batch.labelled]
            yield as_test(batch[quota.admits(batch.domain, len(batch))])

    schema = replace(scan.layout.schema(), sources=scan.sources)
    note = " ".join(scan.warnings)
    return Dataset(schema, records, evaluation, scan.size, note, scan.layout.caveat())


def holds_images(settings: DataSettings) -> bool:
    """Judged by the first rows, so that a model can be chosen before the file is read."""
    if image_folder.is_one(_path(settings)):
        return True
    if settings.text:
        return False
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


def _converted(settings: DataSettings, scan: Scan, targets: Targets) -> Iterator[Batch | Rejected]:
    unread: list[Rejected] = []
    for piece, done in converted_blocks(settings, scan.layout, unread.append):
        aside = targets.holds(done.batch)
        yield done.batch[~aside] if aside.any() else done.batch
        yield from (*unread, *done.rejected)
        for row in piece.rows[done.kept][aside & ~done.batch.labelled]:
            yield Rejected(f"{piece.source.name}, row {row}", NO_LABEL)
        unread.clear()
    yield from unread


def _limited(items: Iterator[Batch | Rejected], limit: int) -> Iterator[Batch | Rejected]:
    quota = Quota(limit)
    for item in items:
        if isinstance(item, Rejected):
            yield item
        elif item.cohort is None and quota.is_full:
            return
        else:
            yield item[quota.admits(item.cohort, len(item))]
