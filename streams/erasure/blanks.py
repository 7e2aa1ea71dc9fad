"""What stands in the log where a record was erased. Windows count rows, so the row must stay."""

from dataclasses import replace

import numpy as np

from ..batch import UNLABELLED, Array, Batch

_FILL = 0xA5
"""Every byte of a blank's features: finite as float32, and unlike any real record."""


def blanked(batch: Batch, rows: Array, keep: str = "") -> Batch:
    """`rows` lose all but their cohort and the attribute `keep`. Without a label none can train.

    >>> records = Batch(np.ones((3, 2)), np.array([0, 1, -1]), id=np.arange(3))
    >>> after = blanked(records, records.id == "1")
    >>> after.id.tolist(), is_blank(after).tolist()
    (['0', '', '2'], [False, True, False])
    """

    def emptied(columns: dict[str, Array], spared: str) -> dict[str, Array]:
        return {n: c if n == spared else np.where(rows, "", c) for n, c in columns.items()}

    x, y = np.array(batch.x, order="C"), batch.y.copy()
    x.view(np.uint8)[rows] = _FILL
    y[rows] = np.nan if y.dtype.kind == "f" else UNLABELLED
    return replace(
        batch,
        x=x,
        y=y,
        attributes=emptied(dict(batch.attributes), keep),
        **emptied(batch.text(), "cohort"),
    )


def is_blank(batch: Batch) -> Array:
    blank = ~batch.labelled
    if blank.any():
        features = np.ascontiguousarray(batch.x[blank]).view(np.uint8)
        blank[blank.copy()] = (features == _FILL).reshape(len(features), -1).all(axis=1)
    return blank
