"""A file's labels and outputs, where they are amounts or several labels a record."""

import numpy as np

from ...streams.batch import Array
from ...streams.columns.targets import label_lists
from ...streams.tables.piece import Piece
from ...streams.tables.source import quoted
from .cells import refuse
from .columns import Outputs


def read_amounts(piece: Piece, column: str) -> Array:
    values = piece.numbers(column)
    refuse(piece, column, np.isinf(values), "the number is infinite. Correct it.")
    return values


def read_label_sets(piece: Piece, column: str, classes: tuple[str, ...]) -> Array:
    """From each record's labels, or from a 0 or 1 for each class where the classes are numbered."""
    y, places = (
        np.zeros((len(piece), len(classes)), np.int8),
        {n: at for at, n in enumerate(classes)},
    )
    numbered = classes == tuple(map(str, range(len(classes))))
    for row, names in enumerate(label_lists(piece.columns[column])):
        if numbered and names and len(names) == len(classes) and set(names) <= {"0", "1"}:
            y[row] = list(map(int, names))
        elif strange := [name for name in names or () if name not in places]:
            cause = f"{quoted(strange[0])} has no output. Spell it as the columns do."
            raise piece.fault(row, column, cause)
        else:
            y[row, [places[name] for name in names or ()]] = 1
    return y


def read_log_odds(piece: Piece, outputs: Outputs) -> Array:
    if len(outputs.columns) == 1:
        values = piece.arrays(outputs.columns[0]).astype(np.float64)
    else:
        values = np.column_stack([piece.numbers(column) for column in outputs.columns])
    wrong = np.isnan(values) | ((outputs.kind == "prob") & (np.abs(values - 0.5) > 0.5))
    refuse(
        piece, None, np.asarray(wrong.any(axis=1)), "an output is missing, or is no probability."
    )
    if outputs.kind == "logit":
        return values
    with np.errstate(divide="ignore"):
        return np.log(values) - np.log1p(-values)
