"""A file of scores, as the records of each snapshot in turn."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np

from ...streams.batch import Array
from ...streams.errors import InputError
from ...streams.tables.names import fold
from ...streams.tables.ordering import evident_order, natural_order, perhaps_newest
from ...streams.tables.parts import partition_values
from ...streams.tables.piece import Piece
from ...streams.tables.reader import read_table
from ...streams.tables.source import Source, quoted
from ...streams.tasks import TASKS, Task
from ...streams.tasks.regression import scale_and_bands
from .cells import read_classes, read_logits, read_losses, read_members, read_names
from .columns import SIGNALS, ColumnNames, Outputs, ScoreColumns, find_layout
from .targets import read_amounts, read_label_sets, read_log_odds

MAX_VALUES = 100_000_000
"""Cells in use. A whole file's are in memory at once, since ranks need every score."""
MAX_NAMES = {"snapshot": 10_000, "cohort": 2_000}
ONLY_SNAPSHOT = "1"
"""The name of the snapshot of a file that names none."""
ONE_MODEL = (
    "If they are of several models, give --snapshot a column, or the name in Hive's folders, that "
    "tells them apart."
)


@dataclass(frozen=True)
class ScoredRecords:
    """One snapshot's rows. A field is None if the file lacks it."""

    snapshot: str
    member: Array
    cohorts: dict[str, Array]
    id: Array | None = None
    loss: Array | None = None
    score: Array | None = None
    ref_loss: Array | None = None
    logits: Array | None = None
    label: Array | None = None
    """Places in `ScoreFile.classes`; or, beside `logits`, the targets of the file's task."""
    signals: dict[str, Array] = field(default_factory=dict)
    parts: dict[str, Array] = field(default_factory=dict)
    """The rows of each file and folder, if they are several and no column names a snapshot."""


@dataclass(frozen=True)
class ScoreFile:
    snapshots: list[ScoredRecords]
    classes: list[str]
    notes: list[str]
    from_probabilities: bool
    """Whether the logits are logarithms of the probabilities in the file."""
    task: Task
    rivals: frozenset[str] = frozenset()
    """Other snapshots than the last, which by their names may be the newest."""
    gaps: tuple[str, ...] = ()
    """Sentences on places whose records were not read."""


def read_score_file(
    path: str | Path,
    names: ColumnNames | None = None,
    *,
    encoding: str | None = None,
    decimal: Literal[".", ","] | None = None,
) -> ScoreFile:
    """Read and check the whole file, so that a fault in its last row comes before any result."""
    names = names or ColumnNames()
    pieces = read_table(
        path,
        expect=names.expected(),
        encoding=encoding,
        decimal=decimal,
        unused=cache(names.is_unused),
    )
    first = next(pieces)
    table = _Table(first.source, find_layout(first, names), TASKS[names.task])
    table.add(first)
    for piece in pieces:
        # In JSON Lines or among parts, a key may first appear far down.
        if find_layout(piece, names) != table.layout:
            raise piece.fault(
                0, None, "records from about here on have other keys or classes. Give all the same."
            )
        table.add(piece)
    return table.finish()


class _Table:
    """Gathers pieces, with snapshots, cohorts and labels as numbers in order of appearance."""

    def __init__(self, source: Source, layout: ScoreColumns, task: type[Task]) -> None:
        self.source, self.layout, self.task = source, layout, task
        self.parts: dict[str, list[Array]] = defaultdict(list)
        self.numbers: dict[str, dict[str, int]] = defaultdict(dict)
        self.size = 0
        self.files: Counter[str] = Counter()
        """The number of rows of each part."""

    def add(self, piece: Piece) -> None:
        roles, outputs = self.layout.roles, self.layout.outputs
        self.size += len(piece) * (len(roles) + len(outputs.classes if outputs else ()))
        if self.size > MAX_VALUES:
            raise self.source.fault(
                f"the file has more than the limit of {MAX_VALUES:,} values. Audit a random "
                "sample of its records, or give losses in place of class outputs."
            )
        self.parts["row"].append(piece.rows)
        self.files[piece.source.part] += len(piece)
        for role, column in roles.items():
            self.parts[role].append(self._read(piece, role, column))
        if outputs:
            read = read_logits if self.task.class_logits else read_log_odds
            self.parts["logits"].append(read(piece, outputs))

    def finish(self) -> ScoreFile:
        columns = {role: np.concatenate(self.parts.pop(role)) for role in list(self.parts)}
        notes = [*self.source.notes, *self.layout.notes]
        for role, numbers in self.numbers.items():
            notes += _near_twins(role, numbers)
        outputs = self.layout.outputs
        task = self.task(classes := list(outputs.classes if outputs else self.numbers["label"]))
        if "prediction" in columns:
            task = self.task(["label"], *scale_and_bands(columns["label"]))
            columns["logits"] = columns.pop("prediction")[:, None]
            if (reference := columns.pop("ref_prediction", None)) is not None:
                columns["ref_loss"] = task.losses(reference[:, None], columns["label"])
        elif outputs and task.class_logits:
            notes += _unused_outputs(outputs, columns["label"])
        moments, rivals = columns.pop("snapshot", None), frozenset[str]()
        if moments is None:
            snapshots = [self._records(None, columns)]
            if len(self.files) > 1:
                notes.append(f"The {len(self.files):,} parts count as one snapshot. {ONE_MODEL}")
        else:
            rows = _group(moments, list(self.numbers["snapshot"]))
            try:
                order, suggested = natural_order(list(rows)), evident_order(list(rows))
            except InputError as error:
                raise self.source.fault(str(error), column=self.layout.roles["snapshot"]) from None
            folders = map(fold, partition_values(self.source.part))
            in_order = fold(self.layout.roles["snapshot"]) not in folders
            rivals = frozenset(perhaps_newest(list(rows), in_order=in_order) - {order[-1]})
            if suggested != order:
                notes.append(
                    "The snapshots' names are not numbers or dates, so their order is that of the "
                    f"file, and {quoted(order[-1])} counts as the newest."
                )
            elif rivals:
                notes.append(
                    f"The snapshots' names are read as numbers, so {quoted(order[-1])} counts as "
                    f"the newest. By another reading they would end with {quoted(min(rivals))}."
                )
            snapshots = [
                self._records(name, {role: all_[rows[name]] for role, all_ in columns.items()})
                for name in order
            ]
        probabilities = bool(outputs and outputs.kind == "prob" and task.class_logits)
        return ScoreFile(
            snapshots, classes, notes, probabilities, task, rivals, (*self.source.gaps,)
        )

    def _read(self, piece: Piece, role: str, column: str) -> Array:
        if role == "member":
            return read_members(piece, column)
        if role == "score":
            return piece.numbers(column)
        amount = role == "label" and "prediction" in self.layout.roles
        if amount or role in ("prediction", "ref_prediction", *SIGNALS):
            return read_amounts(piece, column)
        if role in ("loss", "ref_loss"):
            cross_entropy = "ref_loss" in self.layout.roles or self.task.target == "text"
            return read_losses(piece, column, cross_entropy=cross_entropy)
        if role == "label" and self.layout.outputs:
            read = read_classes if self.task.class_logits else read_label_sets
            return read(piece, column, self.layout.outputs.classes)
        names = read_names(piece, column)
        if role == "id":
            return names
        numbers = self.numbers[role]
        codes = np.array([numbers.setdefault(name, len(numbers)) for name in names.tolist()])
        if len(numbers) > (limit := MAX_NAMES.get(role, MAX_VALUES)):
            cause = f"there are more than the limit of {limit:,} {role}s. Use coarser ones."
            raise piece.fault(int((codes == limit).argmax()), column, cause)
        return codes

    def _records(self, snapshot: str | None, columns: dict[str, Array]) -> ScoredRecords:
        rows, member = columns.pop("row"), columns["member"]
        within = "" if snapshot is None else f" in snapshot {quoted(snapshot)}"
        if member.all() or not member.any():
            present, absent = ("member", "non-member")[:: 1 if member[0] else -1]
            raise self.source.fault(
                f"there are no {absent}s{within}: from this row on, every record is a {present}. "
                "An audit compares records that were trained on with records that were not.",
                int(rows[0]),
                self.layout.roles["member"],
            )
        if (ids := columns.get("id")) is not None and (both := _on_both_sides(ids, member)):
            raise self.source.fault(
                f"{quoted(ids[both[0]])} is both a member and a non-member{within}; see also row "
                f"{rows[both[0]]}. Correct one, or give each record an id of its own.",
                int(rows[both[1]]),
                self.layout.roles["id"],
            )
        cohorts = {}
        if "cohort" in columns:
            cohorts = _group(columns.pop("cohort"), list(self.numbers["cohort"]))
        signals = {name: columns.pop(name) for name in SIGNALS if name in columns}
        parts = _places(self.files) if snapshot is None else {}
        return ScoredRecords(
            snapshot or ONLY_SNAPSHOT,
            cohorts=_oldest_first(cohorts),
            signals=signals,
            parts=parts,
            **columns,
        )


def _group(codes: Array, names: list[str]) -> dict[str, Array]:
    order = np.argsort(codes, kind="stable")
    present, starts = np.unique(codes[order], return_index=True)
    return dict(zip((names[code] for code in present), np.split(order, starts[1:]), strict=True))


def _places(files: Counter[str]) -> dict[str, Array]:
    """The rows of each file, and those below all folders of one name, unless they are all rows."""
    found, total = defaultdict[str, list[Array]](list), files.total()
    ends = np.cumsum([*files.values()])[:-1]
    for file, rows in zip(files, np.split(np.arange(total), ends), strict=True):
        for name in dict.fromkeys([*file.split("/")[:-1], file]):
            found[name].append(rows)
    return {
        name: np.concatenate(each) for name, each in found.items() if sum(map(len, each)) < total
    }


def _oldest_first(cohorts: dict[str, Array]) -> dict[str, Array]:
    try:
        return {name: cohorts[name] for name in natural_order(list(cohorts))}
    except InputError:
        # Unlike that of snapshots, the order of cohorts changes no reading.
        return cohorts


def _on_both_sides(ids: Array, member: Array) -> tuple[int, int] | None:
    """The places of the first two records that share an id and disagree."""
    shared = set(ids[member]).intersection(ids[~member])
    first: dict[str, int] = {}
    for at, name in enumerate(ids if shared else ()):
        if name in shared and member[first.setdefault(name, at)] != member[at]:
            return first[name], at
    return None


def _unused_outputs(outputs: Outputs, labels: Array) -> list[str]:
    """Logits have no sum to check, so a column such as `logit_max` would pass for a class."""
    unused = np.flatnonzero(np.bincount(labels, minlength=len(outputs.classes)) == 0)
    if outputs.kind != "logit" or len(outputs.columns) == 1 or not len(unused):
        return []
    more = f" (and {len(unused) - 1:,} more)" if len(unused) > 1 else ""
    return [
        f"Column {quoted(outputs.columns[unused[0]])}{more} counts as a class's logit, but no "
        "record has that label. If it is something else, rename it: it distorts every score."
    ]


def _near_twins(role: str, names: Iterable[str]) -> list[str]:
    first: dict[str, str] = {}
    for name in names:
        if (twin := first.setdefault(fold(name), name)) != name:
            return [
                f"The {role}s {quoted(twin)} and {quoted(name)} differ only in case or spacing, "
                "and are audited apart. If they are one, spell them alike."
            ]
    return []
