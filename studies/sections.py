"""What a study has to show, before it is laid out as a page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from .results import ResultRow


@dataclass(frozen=True)
class Section:
    name: str
    """Its id in the page."""
    title: str
    text: str
    charts: Mapping[str, bytes] = field(default_factory=dict)
    """PNG files, by a name without the suffix."""
    rows: Sequence[Mapping[str, str]] = ()
    """A table, by column title."""
    missing: str = ""
    """Why it has nothing to show."""


@dataclass(frozen=True)
class Report:
    title: str
    lead: str
    sections: Sequence[Section]
    tables: Mapping[str, Sequence[ResultRow]] = field(default_factory=dict)
    """Further CSV files, by a name without the suffix."""
