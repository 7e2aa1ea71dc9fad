"""Who is compared in one audit, whether they come from the pool or from a file of scores."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ...streams.batch import Array


@dataclass(frozen=True)
class Slice:
    """Records that share a class, a domain, a client or a value of an attribute."""

    metric: str
    """Such as `mia_class_auc`."""
    labels: Mapping[str, str]
    """The metric's labels, `attack` aside."""
    rows: Array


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
