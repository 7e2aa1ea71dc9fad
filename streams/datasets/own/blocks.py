"""A file's records in the batches that its replay has always had, by which a resume knows them."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise

from ...batch import Rejected
from ...columns.convert import Converted, convert
from ...columns.layout import Layout
from ...dataset import DataSettings
from ...tables.piece import Piece
from .file_scan import read_pieces


def converted_blocks(
    settings: DataSettings, layout: Layout, reject: Callable[[Rejected], None]
) -> Iterator[tuple[Piece, Converted]]:
    """Each piece is converted whole, and then cut at its seams. The parts have no columns."""
    unread: list[Rejected] = []
    for piece in read_pieces(settings, unread.append):
        done, start, kept = convert(piece, layout), 0, 0
        for low, high in pairwise([0, *piece.seams, math.inf]):
            for line in unread:
                if not piece.seams or low <= int(line.place.rpartition(" ")[2]) < high:
                    reject(line)
            stop = int(piece.rows.searchsorted(high))
            sound = kept + int(done.kept[start:stop].sum())
            batch, rejected = done.batch[kept:sound], done.rejected[start - kept : stop - sound]
            yield (
                Piece(piece.source, piece.rows[start:stop], {}),
                replace(done, batch=batch, kept=done.kept[start:stop], rejected=rejected),
            )
            start, kept = stop, sound
        unread.clear()
    for line in unread:
        reject(line)
