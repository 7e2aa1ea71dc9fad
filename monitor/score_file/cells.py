"""The cells of a file of scores, checked. Each function reads one part from one piece."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...streams.batch import Array
from ...streams.tables.names import fold
from ...streams.tables.piece import Piece
from ...streams.tables.source import quoted
from .columns import Outputs

SIDES = (
    ("1", "0"),
    ("true", "false"),
    ("yes", "no"),
    ("member", "non-member"),
    ("train", "test"),
    ("in", "out"),
)
SUM_TOLERANCE = 0.02
"""Leaves room for probabilities that were rounded, or computed in half precision."""

_IS_MEMBER = {fold(word): word == pair[0] for pair in SIDES for word in pair}


def read_names(piece: Piece, column: str) -> Array:
    names = piece.text(column)
    refuse(piece, column, names == "", "the cell is empty. Fill it in, or remove the column.")
    return names


def read_members(piece: Piece, column: str) -> Array:
    choices = ", ".join("/".join(pair) for pair in SIDES)
    complaint = (
        f"does not say whether the record is a member. Use {choices}; or remove the row if it "
        "holds totals or units."
    )
    return _translate(piece, column, lambda cell: _IS_MEMBER.get(_spelling(cell)), complaint)


def read_classes(piece: Piece, column: str, classes: Sequence[str]) -> Array:
    """Each label's place among the classes: by exact name, or else by the one name like it."""
    exact = {name: number for number, name in enumerate(classes)}
    loose: dict[str, int | None] = {}
    for name, number in exact.items():
        loose[_spelling(name)] = None if _spelling(name) in loose else number
    shown = ", ".join(map(quoted, classes[:5])) + (", ..." if len(classes) > 5 else "")
    complaint = f"is not one of the classes with outputs ({shown}). Spell it as the columns do."
    return _translate(piece, column, lambda c: exact.get(c, loose.get(_spelling(c))), complaint)


def read_losses(piece: Piece, column: str, *, cross_entropy: bool) -> Array:
    losses = piece.numbers(column)
    cause = "a loss cannot be minus infinity. If higher means a member, pass the column as --score."
    refuse(piece, column, losses == -np.inf, cause)
    if not cross_entropy:
        return losses
    # Single-precision arithmetic can leave a loss of zero slightly negative.
    cause = "the loss is negative. With a reference, losses must be cross-entropies, -ln p."
    refuse(piece, column, losses < -1e-6, cause)
    return np.maximum(losses, 0.0)


def read_logits(piece: Piece, outputs: Outputs) -> Array:
    if len(outputs.columns) == 1:
        values = piece.arrays(outputs.columns[0]).astype(np.float64)
    else:
        values = np.column_stack([piece.numbers(column) for column in outputs.columns])

    def refuse_any(bad: Array, cause: str) -> None:
        if bad.any():
            at, place = np.argwhere(bad)[0]
            raise piece.fault(at, outputs.columns[min(place, len(outputs.columns) - 1)], cause)

    refuse_any(np.isnan(values), "an output is NaN or missing. Correct it, or remove the row.")
    if outputs.kind == "logit":
        refuse_any(
            values == np.inf, "a logit cannot be plus infinity. Save the outputs in float32."
        )
        cause = "every logit is minus infinity. Correct them, or remove the row."
        refuse(piece, None, (values == -np.inf).all(axis=1), cause)
        return values
    refuse_any(
        (values < 0) | (values > 1 + SUM_TOLERANCE),
        "a probability must be from 0 to 1. If these are logits, name the columns logit_*.",
    )
    totals = values.sum(axis=1)
    if (off := np.abs(totals - 1) > SUM_TOLERANCE).any():
        at = int(off.argmax())
        cause = f"the probabilities sum to {totals[at]:.6g}, not to 1. Give one for every class."
        raise piece.fault(at, None, cause)
    with np.errstate(divide="ignore"):
        return np.log(values)


def _spelling(cell: str) -> str:
    """Folded, and without the decimals that a data frame gives to whole numbers."""
    whole, mark, decimals = fold(cell).replace(",", ".").partition(".")
    return whole if mark and whole.lstrip("-").isdigit() and not decimals.strip("0") else fold(cell)


def _translate(piece: Piece, column: str, meaning: Callable[[str], Any], complaint: str) -> Array:
    cells = piece.text(column).tolist()
    meanings = {cell: meaning(cell) for cell in dict.fromkeys(cells)}
    for cell, value in meanings.items():
        if value is None:
            subject = quoted(cell) if cell else "an empty cell"
            raise piece.fault(cells.index(cell), column, f"{subject} {complaint}")
    return np.array([meanings[cell] for cell in cells])


def refuse(piece: Piece, column: str | None, bad: Array, cause: str) -> None:
    if bad.any():
        raise piece.fault(int(bad.argmax()), column, cause)
