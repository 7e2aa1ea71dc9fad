"""Records whose features are unlike any other unit's, and those that a unit has more than once."""

from collections.abc import Collection, Mapping

import numpy as np

from ...attacks.share import numbered
from ...streams.batch import Array
from .audited import AuditedRecords
from .bins import Bins, numbers_of

ISOLATED = 0.1
"""The share of the records that count as isolated."""
_NEIGHBOURS = 5
_ANCHORS = 2000
"""Units among which neighbours are sought."""
_WIDEST = 500
"""Coordinates, past which further features are left out."""
_CHUNK = 2048


def feature_names(audited: AuditedRecords) -> list[str]:
    wanted = audited.features
    return [name for name in audited.columns.column_names if wanted is None or name in wanted]


def isolated(
    audited: AuditedRecords, bins: Mapping[str, Bins], units: Array, besides: Collection[str] = ()
) -> Array | None:
    """The records that lie farthest from their fifth neighbour, by all features `besides` some."""
    names = [name for name in feature_names(audited) if name in bins and name not in besides]
    anchors = np.unique(units, return_index=True)[1][:_ANCHORS]
    if not names or len(anchors) <= 2 * _NEIGHBOURS:
        return None
    parts = []
    for name in names:
        parts.append(_coordinates(audited, bins[name]))
        if sum(part.shape[1] for part in parts) >= _WIDEST:
            break
    points = np.hstack(parts, dtype=np.float32)
    lengths, far = np.square(points).sum(axis=1), np.empty(len(points))
    for start in range(0, len(points), _CHUNK):
        rows = slice(start, start + _CHUNK)
        squares = lengths[rows, None] + lengths[anchors] - 2 * points[rows] @ points[anchors].T
        squares[units[rows, None] == units[anchors]] = np.inf
        far[rows] = np.partition(squares, _NEIGHBOURS - 1, axis=1)[:, _NEIGHBOURS - 1]
    return far > np.quantile(far, 1 - ISOLATED) + 1e-3


def _coordinates(audited: AuditedRecords, bins: Bins) -> Array:
    """Numbers in standard deviations. Two categories are as far apart as two typical numbers."""
    if not bins.only:
        return bins.codes.clip(max=20)[:, None] == np.arange(min(len(bins), 20) + 1)
    values = numbers_of(audited.columns[bins.name])
    values = bins.codes.astype(float) if values is None else values.clip(-1e100, 1e100)
    return np.nan_to_num((values - np.nanmean(values)) / (np.nanstd(values) or 1))[:, None]


def repeated(audited: AuditedRecords, units: Array) -> Array:
    """The marked records, and those with the same unit, label and features as another."""
    marked = np.zeros(len(audited), bool) if audited.repeated is None else audited.repeated
    names = feature_names(audited)
    if not names or units.max() + 1 == len(units):
        return np.asarray(marked, bool)
    same = numbered(units, audited.label)
    for name in names:
        column = audited.columns[name].combine_chunks()
        if column.type.num_fields == 0:
            same = numbered(same, column.dictionary_encode().indices.fill_null(-1).to_numpy())
    return np.asarray(marked, bool) | (np.bincount(same)[same] > 1)
