"""Who is compared in one audit, whether they come from the pool or from a file of scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...streams.batch import Array

_FEWEST_ROWS = 6
"""With fewer, no rank test can be significant."""


@dataclass(frozen=True)
class Slice:
    """Records that share a class, a domain, a client or a value of an attribute."""

    metric: str
    """Such as `mia_class_auc`."""
    labels: Mapping[str, str]
    """The metric's labels, `attack` aside."""
    rows: Array
    shown: bool = True
    """Whether it gets readings and alerts. The verdict counts it either way."""


@dataclass(frozen=True)
class Sample:
    """One row a record. An attack's scores are an array over the same rows."""

    member: Array
    """True for members, false for holdouts."""
    unit: Array | None
    """Each row's unit as text, stable from audit to audit; None if rows are anonymous and
    independent. Rows of one unit give a comparison one score, their mean."""
    cohorts: Mapping[str, Array]
    """Row numbers of each active cohort, oldest first. If empty, all rows make up cohort `all`."""
    recent: Array | None = None
    """Row numbers of the last window trained."""
    slices: tuple[Slice, ...] = field(default=())
    missed: int = 0
    """Cohorts that were trained on since the last audit, and have already left the pool."""
    unchosen: Array | None = None
    """The cohorts' rows, less those that stay in the pool because of what their coins showed."""
    doubts: tuple[str, ...] = ()
    """Signs that the audit reads too low. Each keeps the verdict from "within budget"."""
    caveats: tuple[str, ...] = ()
    """What any verdict on this sample must say besides."""
    uncompared: bool = False
    """Whether the newest records came without the model from before them."""
    unperturbed: bool = False
    """Whether `learned` went without the copies that it gets at the end of a window."""
    thinned: bool = False
    """Whether older cohorts have fewer units than at other audits, so that no alert may end."""
    share: float | None = None
    """`holdout.share`, if the roles were ours."""
    most_units: int | None = None
    """`monitor.pool`, if the units were sampled."""
    model: Array | None = None
    """The number of the model that scored each row, if there are several. They come in pairs, and
    the members of one are the holdouts of the other."""


def slices_of(
    metric: str,
    labels: Mapping[str, str],
    label: str,
    groups: Sequence[tuple[Any, Array]],
    shown: int,
) -> list[Slice]:
    """`groups` has each value of `label` with its rows, commonest first. So many are `shown`."""
    named = sorted(groups[:shown], key=lambda group: group[0])
    rest = [group for group in groups[shown:] if len(group[1]) >= _FEWEST_ROWS]
    return [
        Slice(metric, {**labels, label: str(value)}, rows, at < shown)
        for at, (value, rows) in enumerate(named + rest)
    ]
