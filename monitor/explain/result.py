"""An explanation as data, and as text for a terminal or a notebook."""

import html
import json
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass

from .causes import CauseKind, percent
from .contrast import Leak

_TITLES: dict[CauseKind, str] = {
    "mislabelled": "Mislabelled records",
    "rare": "Rare records",
    "repeated": "Repeated records",
    "overfitting": "Overfitting",
}


@dataclass(frozen=True)
class Subgroup:
    """Records that leak more than the rest. Both AUCs are of the units that confirmed this."""

    description: str
    columns: tuple[str, ...]
    share: float
    """Of the audited records."""
    leak: Leak
    rest: Leak
    ids: tuple[str, ...] = ()
    """Of its most exposed members, on request."""

    def __str__(self) -> str:
        return (
            f"{self.description}: {self.leak}, {percent(self.share)} of the records. "
            f"The rest have {self.rest.auc:.2f}."
        )


@dataclass(frozen=True)
class ColumnSlice:
    column: str
    description: str
    share: float
    leak: Leak | None
    """None if it has too few members or holdouts."""

    def __str__(self) -> str:
        leak = self.leak or "too few units to measure"
        return f"{self.description}: {leak}, {percent(self.share)} of the records"


@dataclass(frozen=True)
class Cause:
    kind: CauseKind
    where: str | None
    """The description of a subgroup or a slice, or None for the records at large."""
    evidence: str
    figures: Mapping[str, float]
    """The numbers of the evidence."""
    ids: tuple[str, ...] = ()
    """Of the most exposed members that show it, on request."""

    @property
    def title(self) -> str:
        return _TITLES[self.kind] + (f" where {self.where}" if self.where else "")

    def __str__(self) -> str:
        return f"{self.title}. {self.evidence}"


@dataclass(frozen=True)
class Explanation:
    """Who leaks, probably why, and what to try. It is no verdict: `privdrift check` gives that."""

    summary: str
    leak: Leak | None = None
    """Of all the audited records; None if they are too few."""
    subgroups: tuple[Subgroup, ...] = ()
    """The one with the strongest signs comes first."""
    causes: tuple[Cause, ...] = ()
    """Empty if no leak was found."""
    remedies: tuple[str, ...] = ()
    labels: tuple[ColumnSlice, ...] = ()
    """The classes that leak most."""
    slices: tuple[ColumnSlice, ...] = ()
    """Of the columns that were asked for."""
    notes: tuple[str, ...] = ()
    """What could not be looked at."""

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    def __str__(self) -> str:
        lines = _wrapped(self.summary, "")
        for heading, items in self._sections():
            lines += ["", _printable(heading)]
            lines += [line for item in items for line in _wrapped(item, "  - ")]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        def tag(name: str, text: str) -> str:
            return f"<{name}>{html.escape(_printable(text))}</{name}>"

        lists = "".join(
            f"{tag('h4', heading)}<ul>{''.join(tag('li', item) for item in items)}</ul>"
            for heading, items in self._sections()
        )
        # These classes keep a notebook from reading text between dollar signs as a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{tag("p", self.summary)}{lists}</div>'

    def _sections(self) -> Iterator[tuple[str, list[str]]]:
        sections = [
            ("Subgroups that leak more than the rest", map(_with_ids, self.subgroups)),
            ("Probable causes", map(_with_ids, self.causes)),
            ("What to try", self.remedies),
            ("By label", self.labels),
            *(
                (f"By {column}", [each for each in self.slices if each.column == column])
                for column in dict.fromkeys(each.column for each in self.slices)
            ),
            ("Notes", self.notes),
        ]
        return ((heading, texts) for heading, items in sections if (texts := [*map(str, items)]))


def _with_ids(part: Subgroup | Cause) -> str:
    return f"{part} Most exposed: {', '.join(part.ids)}." if part.ids else str(part)


def _wrapped(text: str, lead: str) -> list[str]:
    return textwrap.wrap(
        _printable(text),
        width=100,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )


def _printable(text: str) -> str:
    """Control characters could move the cursor or forge a line."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
