"""What an explanation is made from: the audited records of one snapshot, as plain arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa

from ...streams.batch import Array


@dataclass(frozen=True, eq=False, kw_only=True)
class AuditedRecords:
    """One row a record, members and holdouts alike."""

    columns: pa.Table
    """As users know them: features, attributes, cohort and domain, without the label. Images have
    no features, and a table without columns may have no rows."""
    label: Array
    """Class numbers."""
    classes: Sequence[str]
    member: Array
    unit: Array
    """As text."""
    ids: Array
    scores: Mapping[str, Array]
    """Of each deciding attack; NaN where it gave none."""
    logits: Array
    """The model's, of shape (rows, classes)."""
    reference_logits: Array | None = None
    """The same of one model that trained on none of these records."""
    errors: Array | None = None
    """In a task without classes, the model's, from 0 to 1. The labels are then its strata."""
    reference_errors: Array | None = None
    repeated: Array | None = None
    """Whether the record is known to have a copy. Copies within a unit are found without this."""
    budget: float = 0.6
    """`alerts.budget`."""
    exposure: float = 0.05
    """`alerts.exposure`."""
    model: str = ""
    """`learner.model`, or the class name of a user's model, or of all the steps of a pipeline."""
    features: Sequence[str] | None = None
    """The columns that the model sees. None stands for all of them."""

    def __post_init__(self) -> None:
        names = "label", "unit", "ids", "logits", "reference_logits", "repeated"
        parts = {name: getattr(self, name) for name in names} | dict(self.scores)
        parts["columns"] = self.columns if self.columns.num_columns else None
        for name, part in parts.items():
            if part is not None and len(part) != len(self):
                raise ValueError(f"{name} has {len(part)} rows, and member has {len(self)}")

    def __len__(self) -> int:
        return len(self.member)
