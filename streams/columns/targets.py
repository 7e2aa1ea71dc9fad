"""The label of a task that has no single class: an amount, several labels, or the text itself."""

import json
import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ..batch import Array
from ..dataset import DataSettings
from ..errors import InputError
from ..tables.names import fold
from ..tables.piece import Piece
from ..tables.source import Source, quoted
from ..tasks import TASKS
from ..tasks.regression import scale_and_bands
from ..tasks.task import band_names
from . import guesses
from .cells import MISSING, canonical, canonical_names, class_order, column_of
from .layout import Feature, Layout
from .limits import MAX_LABELS
from .profile import Profile
from .values import amounts_of

LENGTHS = (32, 64, 128, 256, 512, 1024)
"""Bytes at which texts fall into another stratum."""
_SAMPLED = 20_000
_SEPARATOR = re.compile(r"[;|,]")
_TRUTHS = {"0": 0, "1": 1, "false": 0, "true": 1}


def label_columns(label: str, task: str, names: Collection[str]) -> list[str]:
    """Several labels may each have a column of 0 and 1, listed with commas.

    >>> label_columns("spam, rude", "multilabel", ["spam", "rude"])
    ['spam', 'rude']
    """
    if TASKS[task].target != "labels" or fold(label) in map(fold, names):
        return [label]
    return [name.strip() for name in label.split(",")]


def check_late(task: str, label: str) -> None:
    if TASKS[task].target == "text" or len(label_columns(label, task, ())) > 1:
        raise InputError("a label can come late only if it is one field, apart from the text.")


def label_lists(column: pa.Array, missing: tuple[str, ...] = MISSING) -> list[list[str] | None]:
    """Each cell's labels, from a list or from text that separates them. None if it is missing.

    >>> label_lists(pa.array(["a; b", "['a', 'c']", "[1, 0]", "[]", "NA"]))
    [['a', 'b'], ['a', 'c'], ['1', '0'], [], None]
    """
    encoded = canonical(column, missing).dictionary_encode()
    lists = [_listed(text) for text in encoded.dictionary.to_pylist()]
    items = list({item for each in lists for item in each})
    names = dict(zip(items, canonical_names(items), strict=True))
    lists = [[names[item] for item in each if names[item]] for each in lists]
    return [None if at is None else lists[at] for at in encoded.indices.to_pylist()]


def read_labels(piece: Piece, layout: Layout) -> tuple[Array, Array]:
    """A row of 0 and 1 for each record, or of -1 if it has no label; and which are neither."""
    targets, classes = layout.targets, layout.classes
    if len(targets) > 1:
        cells = [canonical(column_of(piece, each.name)).to_pylist() for each in targets]
        lists = [None if set(row) == {None} else row for row in zip(*cells, strict=True)]
    else:
        lists = label_lists(column_of(piece, layout.roles["label"]), layout.missing)
    y, wrong = np.full((len(piece), len(classes)), -1, np.int8), np.zeros(len(piece), bool)
    places = {name: at for at, name in enumerate(classes)}
    for row, found in enumerate(lists):
        if found is None:
            continue
        if targets and len(found) == len(classes) and _TRUTHS.keys() >= set(found):
            y[row] = [_TRUTHS[each] for each in found]
        elif not targets and places.keys() >= set(found):
            y[row] = 0
            y[row, [places[each] for each in found]] = 1
        else:
            wrong[row] = True
    return y, wrong


class TargetSurvey:
    """Sees every piece, and then gives the fields of the layout that depend on the task."""

    def __init__(self, settings: DataSettings, missing: tuple[str, ...]) -> None:
        self._settings, self._missing = settings, missing
        self._target = TASKS[settings.task].target
        self._sample = np.empty(0)
        self._step, self._rows = 1, 0
        """The sample has one in `_step` of the amounts so far, whatever the sizes of the pieces."""
        self._names: set[str] = set()
        self._lengths: set[int] = set()
        self.filled = 0
        """Records with a label."""

    def add(self, piece: Piece, profiles: Sequence[Profile]) -> None:
        """The `profiles` are of the label's columns, and have seen this piece."""
        column = column_of(piece, profiles[0].name)
        if self._target == "labels":
            lists = [each for each in label_lists(column, self._missing) if each is not None]
            self._names.update(name for each in lists for name in each)
            self._lengths.update(map(len, lists))
            self.filled += len(lists)
            if len(self._names) > MAX_LABELS:
                cause = f"there are more labels than the limit of {MAX_LABELS:,}. Merge rare ones."
                raise piece.source.fault(cause, column=profiles[0].name)
        elif self._target == "amount":
            values, wrong = amounts_of(piece, _as_amount(profiles[0], piece.source))
            known = values[np.isfinite(values)]
            self._sample = np.append(self._sample, known[-self._rows % self._step :: self._step])
            self._rows += len(known)
            self.filled += int((wrong | ~np.isnan(values)).sum())
            while len(self._sample) > _SAMPLED:
                self._sample, self._step = self._sample[::2], 2 * self._step
        else:
            self.filled += len(piece)

    def fields(self, profiles: Sequence[Profile], source: Source) -> dict[str, Any]:
        if self._target == "text":
            return {"classes": band_names(LENGTHS, " bytes"), "bands": LENGTHS}
        if self._target == "amount":
            return self._of_amount(profiles[0], source)
        if len(profiles) > 1:
            targets = tuple(Feature(each.name, "number") for each in profiles)
            return {"classes": tuple(each.name for each in profiles), "targets": targets}
        name, width = profiles[0].name, max(self._lengths, default=0)
        stated = tuple(canonical_names(self._settings.classes))
        if len(self._lengths) == 1 and width > 1 and _TRUTHS.keys() >= self._names:
            if len(stated) not in (0, width):
                cause = (
                    f"each cell has {width} zeros and ones, but {len(stated)} classes are listed."
                )
                raise source.fault(cause, column=name)
            classes = stated or tuple(map(str, range(width)))
            return {"classes": classes, "targets": (Feature(name, "list", (width,)),)}
        if len(classes := stated or class_order(self._names)) < 2:
            cause = "the records have fewer than two labels. Check that it is the right column."
            raise source.fault(cause, column=name)
        return {"classes": classes}

    def _of_amount(self, profile: Profile, source: Source) -> dict[str, Any]:
        name, values = profile.name, self._sample
        if not self.filled:
            cause = "none of the first records has a label, from which its scale would be taken."
            raise source.fault(f"{cause} Begin with some that have one.", column=name)
        if profile.shape is not None or 2 * self._rows <= self.filled:
            raise source.fault(
                f"the task {self._settings.task} needs one number for each record, and most "
                f"cells of {quoted(name)} hold none. Name another label, or another task."
            )
        if self._settings.bounds:
            values = np.linspace(self._settings.bounds[0], self._settings.bounds[1], 101)
        scale, bands = scale_and_bands(values)
        target = _as_amount(profile, source)
        return {"classes": (name,), "targets": (target,), "scale": scale, "bands": bands}


def _as_amount(profile: Profile, source: Source) -> Feature:
    return guesses.as_amounts(profile, source, declared=True) or Feature(profile.name, "number")


def _listed(text: str) -> list[str]:
    if not (text.startswith("[") and text.endswith("]")):
        return _SEPARATOR.split(text)
    try:
        return [item if isinstance(item, str) else json.dumps(item) for item in json.loads(text)]
    except (ValueError, RecursionError):  # as pandas writes a list, or an array
        return re.findall(r"'([^']*)'", text) or re.split(r"\.?[\s,\]]", text[1:])
