"""A model's answers as logits in the order of the run's classes. Nothing is guessed."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from ...streams.batch import Array
from ...streams.columns.cells import canonical
from ...streams.errors import InputError
from .arrays import as_numpy

Scale = Literal["logits", "probabilities"]

# Trees give exact zeros. A higher floor would tie records that other models tell apart.
_FLOOR = float(np.log(np.finfo(np.float64).tiny))
_HALF_PRECISION = 0.02
ENOUGH_TO_TELL = 10


def class_name(label: Any) -> str:
    """As the same value reads in a column of labels."""
    label = label.item() if hasattr(label, "item") else label
    return canonical(pa.array([label.strip() if isinstance(label, str) else label]), ())[0].as_py()


def class_names(classes: Iterable[Any]) -> list[str]:
    names = [] if isinstance(classes, str) else [class_name(label) for label in classes]
    if not 2 <= len(set(names)) == len(names):
        raise InputError("classes must list the class of each of the model's outputs, once.")
    return names


def matched(names: Sequence[str], classes: Sequence[str]) -> list[str]:
    """A model's classes, spelled as the labels of the same value are.

    >>> matched(["false", "true"], ["0", "1"]), matched(["1.5", "7"], ["1.50", "07", "007"])
    (['0', '1'], ['1.50', '7'])
    """
    spellings: dict[float | str, list[str]] = {}
    for name in set(classes).difference(names):
        spellings.setdefault(_value(name), []).append(name)
    known, found = set(classes), []
    for name in names:
        same = [] if name in known else spellings.pop(_value(name), [])
        found.append(same[0] if len(same) == 1 else name)
    return found


def _value(name: str) -> float | str:
    try:
        return float({"false": "0", "true": "1"}.get(name, name))
    except ValueError:
        return name


def scores_among(answer: Any, rows: int, classes: int, who: str) -> Any:
    """Of a tuple or a dictionary: what is called `logits`, or else the one part that fits."""
    if hasattr(answer, "logits") or not isinstance(answer, tuple | Mapping):
        return getattr(answer, "logits", answer)
    if isinstance(answer, Mapping) and "logits" in answer:
        return answer["logits"]
    parts = list(answer.values() if isinstance(answer, Mapping) else answer)
    if isinstance(answer, tuple) and len(parts) == rows and np.ndim(parts[0]) < 2:
        return answer  # a row a record
    for shapes in ([(rows, classes)], [(rows, 1), (rows,)] * (classes == 2)):
        found = [part for part in parts if tuple(getattr(part, "shape", ())) in shapes]
        if len(found) == 1 or len(parts) == 1:
            return (found or parts)[0]
        if found:
            break
    raise InputError(
        f"{who} returned a {type(answer).__name__} in which {len(found) or 'no'} parts have the "
        f"shape of class scores, ({rows}, {classes}). Hand over a function that returns only those."
    )


def as_scores(answer: Any, rows: int, who: str) -> Array:
    """One number a record is one column, unless it is of a type that names a class."""
    try:
        given = as_numpy(answer)
        single = given.shape == (rows,) and given.dtype.kind == "f"
        scores = (given[:, None] if single else given).astype(np.float64)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"{who} returned a {type(answer).__name__} that is not an array of numbers. It must "
            "give a score for each class, not the predicted class."
        ) from error
    if scores.ndim != 2 or len(scores) != rows or not scores.size:
        raise InputError(
            f"{who} gave outputs of shape {scores.shape} for {rows:,} records. It must give one "
            f"row a record and one column a class, ({rows}, classes), and not the predicted class."
        )
    if (wrong := (np.isnan(scores) | np.isposinf(scores)).any(axis=1)).any():
        raise InputError(
            f"{who} gave NaN or infinity for {wrong.sum():,} of {rows:,} records. Check whether "
            "its training diverged, and that it handles missing values."
        )
    return scores


def as_logits(scores: Array, scale: Scale | None, who: str) -> Array:
    """Without a `scale` they are logits, unless they look otherwise. One column is of class 1."""
    single = scores.shape[1] == 1
    within = ((scores >= 0) & (scores <= 1 + 1e-6)).all()
    shares = within and (single or np.allclose(scores.sum(axis=1), 1, 0, _HALF_PRECISION))
    if scale == "probabilities":
        if not shares:
            raise InputError(
                f"the outputs of {who} are not probabilities: they must lie from 0 to 1, and add "
                'up to 1 for each record. If they are logits, pass outputs="logits".'
            )
        return on_scale(scores, scale)
    if single and len(scores) >= ENOUGH_TO_TELL and set(np.unique(scores)) == {0, 1}:
        raise InputError(
            f"{who} gives only 0 and 1. It must give a score, not the predicted class."
        )
    if shares and len(scores) >= ENOUGH_TO_TELL and not (single and scale):
        raise InputError(
            f"the outputs of {who} look like probabilities. Say what they are with "
            'Monitor(..., outputs="probabilities")' + (' or "logits".' if single else ".")
        )
    return on_scale(scores, "logits")


def on_scale(scores: Array, scale: Scale) -> Array:
    """Scores of a known kind as logits."""
    single = scores.shape[1] == 1
    if scale == "probabilities":
        return log_of(np.hstack([1 - scores, scores]) if single else scores)
    scores = np.where(np.isneginf(scores), -np.finfo(np.float32).max, scores)
    return np.hstack([np.zeros_like(scores), scores]) if single else scores


def log_of(probabilities: Array) -> Array:
    with np.errstate(divide="ignore"):
        return np.maximum(np.log(probabilities.clip(0)), _FLOOR)


def columns_of(
    width: int, classes: Sequence[str], declared: Sequence[str] | None, who: str, *, older: bool
) -> list[str]:
    """The class of each unnamed column. An `older` model may lack the latest classes."""
    if declared is not None:
        names = list(declared)
        if width > len(names) or (width < len(names) and not older):
            raise InputError(
                f"{who} scores {width} classes, but classes= lists {len(names)}. List the class "
                "of each of its outputs, in order."
            )
    elif set(classes) <= {"false", "true"} and width == 2:
        names = ["false", "true"]
    elif all(name.isdecimal() and name == str(int(name)) for name in classes):
        names = [str(number) for number in range(width)]
    else:
        raise InputError(
            f"the outputs of {who} have no names, and the labels are not the numbers 0, 1, ... "
            "List the class of each output with Monitor(..., classes=[...])."
        )
    if not older and (missing := [name for name in classes if name not in names]):
        raise InputError(
            f"{who} scores {width} classes, and the label {missing[0]!r} is not one of them. List "
            "the class of each of its outputs, in order, with Monitor(..., classes=[...])."
        )
    return names[:width]


def aligned(
    logits: Array, names: Sequence[str], classes: Sequence[str]
) -> tuple[Array, tuple[str, ...]]:
    """Columns for `classes`, then for those that only the model knows; and the names of all."""
    places = {name: place for place, name in enumerate(dict.fromkeys([*classes, *names]))}
    full = np.repeat(logits.max(axis=1, keepdims=True) + _FLOOR, len(places), axis=1)
    full[:, [places[name] for name in names]] = logits
    return full, tuple(places)


def never_possible(logits: Array) -> Array:
    """Which classes have a probability of 0 in every row, as `aligned` gives those unknown."""
    return (logits - logits.max(axis=1, keepdims=True) < _FLOOR / 2).all(axis=0)
