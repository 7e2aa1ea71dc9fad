"""A first reading of a whole table file, so that nothing in it can come as a surprise later."""

import re
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ...batch import Rejected
from ...columns.cells import canonical, column_of
from ...columns.convert import convert
from ...columns.infer import infer_layout
from ...columns.layout import ROLES, Layout
from ...dataset import DataSettings
from ...errors import InputError
from ...tables.kernels import pc
from ...tables.names import fold
from ...tables.ordering import natural_order
from ...tables.piece import Piece
from ...tables.reader import read_table
from ...tables.source import quoted
from ...tasks import TASKS
from .cohort_counts import CohortCounts

_LONG_RUN = 10


@dataclass(frozen=True)
class Scan:
    layout: Layout
    size: int
    cohorts: tuple[str, ...]
    """The order to replay them in, if the file does not have them in it already."""
    sources: tuple[str, ...]
    sentences: list[str]
    warnings: list[str]


def read_pieces(settings: DataSettings, reject: Callable[[Rejected], None]) -> Generator[Piece]:
    """`reject` is told of each line that is not a row of the table."""
    assert settings.path is not None
    place = re.compile(rf"({re.escape(str(settings.path))}(?:/.*?)?, row \d+): (.*)", re.DOTALL)

    def on_bad_row(error: InputError) -> None:
        found = place.fullmatch(str(error))
        reject(Rejected(*found.groups()) if found else Rejected(str(settings.path), str(error)))

    roles = [name for role in ROLES if (name := getattr(settings, role))]
    roles += [name for name in (settings.text, settings.prompt) if name]
    unused = set(map(fold, settings.ignore)).difference(map(fold, (*roles, *settings.attributes)))
    yield from read_table(
        settings.path,
        expect=roles,
        encoding=settings.encoding,
        decimal=settings.decimal and ("." if settings.decimal == "point" else ","),
        on_bad_row=on_bad_row,
        unused=lambda name: fold(name) in unused,
    )


def scan_file(settings: DataSettings) -> Scan:
    if settings.label is None and settings.path is not None and settings.path.suffix == ".npz":
        settings = settings.model_copy(update={"label": "y"})
    tally = _Tally(settings)
    layout = infer_layout(tally.pieces(), settings)
    label, classes = quoted(layout.roles["label"]), len(layout.classes)
    of_classes = TASKS[layout.task].target == "class"
    if of_classes and classes < 2:
        raise InputError(
            f"{settings.path}, column {label}: the label has {classes} different values, and a "
            "classifier needs two. Check that it is the right column."
        )
    sentences = [f"{settings.path} has {tally.rows:,} rows.", *tally.notes]
    sentences += [f"  {sentence}" for sentence in layout.sentences()]
    warnings = list(layout.warnings)
    if of_classes and tally.is_sorted(classes):
        warnings.append(
            f"The file is sorted by its label {label}. It is learned in its own order, so a model "
            "may see one class at a time. Shuffle the rows, unless they really came that way."
        )
    cohort_counts = CohortCounts(settings)
    if settings.cohort or settings.time or settings.domain:
        for piece in read_pieces(settings, lambda _: None):
            cohort_counts.add(convert(piece, layout).batch)
    sources, rows, order = cohort_counts.sources(), tally.rows - cohort_counts.tests.total(), ()
    size = min(rows, settings.limit or rows)
    sentences += cohort_counts.sentences()
    if settings.cohort or settings.time:
        order = _order(cohort_counts, by_time=bool(settings.time))
        size = sum(min(rows, settings.limit or rows) for rows in cohort_counts.cohorts().values())
        moved = ", and its rows are put in their order first" if order else ""
        names = cohort_counts.cohorts()
        span = f", from {min(names)} to {max(names)}" if settings.time and names else ""
        sentences.append(f"It has {len(names):,} cohorts{span}{moved}.")
    return Scan(layout, size, order, sources, sentences, warnings)


class _Tally:
    """What is noticed of the pieces on their way to the layout."""

    def __init__(self, settings: DataSettings) -> None:
        self._settings = settings
        self.rows = self._unread = self._labelled = 0
        self._long_runs: list[int] = []
        """Lengths of runs of one label. The last is the current run, which may be short."""
        self.notes: list[str] = []
        self._first: Rejected | None = None

    def pieces(self) -> Iterator[Piece]:
        last = pa.array([], pa.string())
        try:
            for piece in read_pieces(self._settings, self._note_unread):
                self.rows, self.notes = self.rows + len(piece), piece.source.notes
                labels = canonical(column_of(piece, self._settings.label or "")).drop_null()
                self._labelled += len(labels)
                labels = pa.concat_arrays([last, labels])
                runs = np.diff(pc.run_end_encode(labels).run_ends, prepend=0)
                runs[:1] += self._long_runs.pop() - 1 if len(last) else 0
                self._long_runs += [*runs[:-1][runs[:-1] >= _LONG_RUN], *runs[-1:]]
                last = pa.array(labels[-1:].to_pylist(), pa.string())
                yield piece
        except InputError:
            if self.rows or not self._unread:
                raise
        if self._first and self._unread > self.rows:
            raise InputError(
                f"{self._first.place}: {self._first.reason} Most lines of the file cannot be read "
                f"({self._unread:,} of {self._unread + self.rows:,})."
            )

    def is_sorted(self, classes: int) -> bool:
        """Whether one run for each class holds most labels, whatever a few other rows do."""
        longest = sum(sorted(self._long_runs)[-classes:])
        return self.rows >= 20 * classes and longest >= 0.8 * self._labelled

    def _note_unread(self, rejected: Rejected) -> None:
        self._first, self._unread = self._first or rejected, self._unread + 1


def _order(cohort_counts: CohortCounts, *, by_time: bool) -> tuple[str, ...]:
    """The cohorts' order, unless each is one run of rows in its right place."""
    names = list(cohort_counts.cohorts())
    together = cohort_counts.runs == len(names)
    if by_time:
        return () if together and names == sorted(names) else tuple(sorted(names))
    return () if together else tuple(natural_order(names))
