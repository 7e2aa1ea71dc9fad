"""One reading of one file: what the caller chose, and what has been learnt about the file."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from ..errors import InputError
from .limits import MAX_COLUMNS


@dataclass
class Source:
    name: str
    expect: Collection[str] = ()
    encoding: str | None = None
    decimal: str | None = None
    on_bad_row: Callable[[InputError], None] | None = None
    unused: Callable[[str], bool] | None = None
    """True of the columns that may be left empty, where that saves reading them."""
    separator: str | None = None
    """That of a CSV file; None for other formats."""
    marks: dict[str, str] = field(default_factory=dict)
    """The decimal mark that each column has used so far."""
    notes: list[str] = field(default_factory=list)
    """Sentences on what was assumed or left out, for the caller to show."""
    gaps: list[str] = field(default_factory=list)
    """Those of the notes that tell of a place where records may be missing."""
    part: str = ""
    """The path within the folder or the archive, if the table has parts."""

    def fault(self, cause: str, row: int | None = None, column: str | None = None) -> InputError:
        place = [self.name]
        if row is not None:
            place.append(f"row {row}")
        if column is not None:
            place.append(f"column {quoted(column)}")
        return InputError(f"{', '.join(place)}: {cause}")

    def reject(self, cause: str, row: int) -> None:
        """Give up on one row, and on the file too unless the caller takes bad rows."""
        if self.on_bad_row is None:
            raise self.fault(cause, row)
        self.on_bad_row(self.fault(cause, row))

    def note_gap(self, sentence: str) -> None:
        self.notes.append(sentence)
        self.gaps.append(sentence)

    def check_width(self, columns: int, row: int | None = None) -> None:
        if columns > MAX_COLUMNS:
            raise self.fault(
                f"{columns:,} columns are more than the limit of {MAX_COLUMNS:,}. Remove those "
                "that are not needed.",
                row,
            )

    def check_names(self, names: Collection[str], row: int | None = None) -> None:
        self.check_width(len(names), row)
        seen: set[str] = set()
        for name in names:
            if name in seen:
                raise self.fault(f"two columns are named {quoted(name)}. Rename one.", row)
            seen.add(name)


def quoted(text: str) -> str:
    """A user's text, cut to a length that suits a message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")
