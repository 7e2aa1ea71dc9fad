"""The seam of attacks: what one may look at, and what it needs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Evidence:
    """What is known about some records, one a row.

    A margin is the true class's logit minus the log-sum-exp of the others. It holds the same
    information as the loss, and does not saturate. In other tasks than classification it is the
    log-odds of exp(-loss).
    """

    logits: Array
    """The audited model's class scores, of shape (rows, classes); or another task's outputs."""
    labels: Array
    """Class numbers; or in another task, those of strata such as the target's quantiles."""
    prior: Array | None = None
    """Margins under the last snapshot before each record arrived; NaN where there was none."""
    offline: Array | None = None
    """Margins under references that trained on none of these records: (references, rows)."""
    online: Array | None = None
    """Margins under references that each trained on a random half: (references, rows)."""
    online_trained: Array | None = None
    """Whether each online reference trained on each row."""
    member: Array | None = None
    """The truth, given only to attacks that are `fitted`."""
    unit: Array | None = None
    """Each row's unit as text, so that a fitted attack can keep a unit within one fold."""
    cohort: Array | None = None
    """Each row's cohort, so that a fitted attack can treat old and new records apart."""
    perturbed: Array | None = None
    """Margins of slightly changed copies of each row: (copies, rows); NaN where none were made.
    It is None if no row has any, as with texts. A release may make other copies, or more."""
    distant: Array | None = None
    """The margin of the mean probability of copies that were changed much more, furthest first:
    (reaches, rows), with NaN as in `perturbed`. It is None unless a table got more than 16 copies
    a row, as it does by default without a reference model. A release may change the reaches."""
    margins: Array | None = None
    """The audited model's, given only where the task has no class scores."""
    signals: Mapping[str, Array] = field(default_factory=dict)
    """Further numbers of each row that the task gives, such as `tokens` for a language model."""


@dataclass(frozen=True)
class Attack:
    """`score` gives one float a row: higher for members, whatever the rows' order.

    An infinite score is valid. NaN means that the row has no score, and the statistics leave it
    out. Whether a row has one must not depend on whether it is a member.
    """

    score: Callable[[Evidence], Array]
    offline: int = 0
    """Offline references needed."""
    online: int = 0
    """Online references needed."""
    prior: bool = False
    """Whether it needs `Evidence.prior`."""
    fitted: bool = False
    """Whether it learns from `Evidence.member`. Such an attack must score no unit that it was
    fitted on."""
    classes: bool = True
    """Whether it needs class scores. It is then skipped on other tasks than classification."""
    signals: tuple[str, ...] = ()
    """Those of `Evidence.signals` that it needs."""


def required(value: Array | None, name: str) -> Array:
    """A field of `Evidence` that an attack cannot do without."""
    if value is None:
        raise ValueError(f"This attack needs Evidence.{name}, which was not given.")
    return value
