"""The `cohort` label of a reading or an alert, which may also stand for a slice."""

from ..readings import ALL, RECENT
from .sample import Slice

CLASS = "class:"
"""Begins the label of an alert on a class."""
SLICE = "slice:"
"""Begins that of an alert on any other slice."""
WHOLE_UNITS = f"{SLICE}units"
"""Each unit with its records of all cohorts together."""
RELEASES = f"{SLICE}releases"
"""The newest records, as an attacker sees them who also kept the model from before they came."""

_ESCAPE = "cohort:"


def cohort_label(name: str) -> str:
    """A real cohort's label: its name, prefixed if it could pass for `all`, `recent` or a slice.

    >>> cohort_label("2026-01"), cohort_label("all")
    ('2026-01', 'cohort:all')
    """
    taken = name in (ALL, RECENT) or is_slice(name) or name.startswith(_ESCAPE)
    return _ESCAPE + name if taken else name


def cohort_name(label: str) -> str:
    return label.removeprefix(_ESCAPE)


def is_slice(label: str) -> bool:
    return label.startswith((CLASS, SLICE))


def slice_label(part: Slice) -> str:
    """
    >>> slice_label(Slice("mia_attribute_auc", {"attribute": "site", "value": "Ely"}, None))
    'slice:attribute:site=Ely'
    """
    if "class" in part.labels:
        return CLASS + part.labels["class"]
    if not part.labels:
        return WHOLE_UNITS
    return f"{SLICE}{next(iter(part.labels))}:{'='.join(part.labels.values())}"
