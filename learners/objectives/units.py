"""Each unit's whole loss, for a learner that clips gradients by unit."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from ...streams.tasks import Task
from ..recipe import Recipe
from .refusals import BY_UNIT


def unit_losses(
    recipe: Recipe,
    logits: Tensor,
    y: Tensor,
    unit: Tensor,
    *,
    match: Tensor | None = None,
    domain: Tensor | None = None,
    ramp: float = 1.0,
    task: Task | None = None,
) -> Tensor:
    """One loss for each unit, which depends on that unit's records alone.

    `unit` numbers each record's unit from 0. The loss is the mean over the unit's
    records. Perfect-Match adds λ · `ramp` · the mean squared distance between the logits of its
    pairs: records of the unit with one match and label, and different domains. `match` and `domain`
    are any integers that are equal where the columns are, and `step.ramp` gives an epoch's ramp.
    """
    name = recipe.learner.objective
    if name not in BY_UNIT:
        raise ValueError(f"the loss of {name} does not split by unit")
    logits, smoothing = logits.float(), recipe.learner.label_smoothing
    if task is None or task.class_logits:
        each = cross_entropy(logits, y, reduction="none", label_smoothing=smoothing)
    else:
        each = task.training_losses(logits, y)
    if not len(unit):
        return each
    losses = _sums(each, unit) / unit.bincount().clamp(min=1)
    if name == "erm":
        return losses
    assert match is not None and domain is not None
    matched = _refine(_refine(unit, match), y)
    # All pairs of a match less those within one domain, so that no pair is ever listed.
    distances, pairs = _spread(logits, matched)
    inner_distances, inner_pairs = _spread(logits, _refine(matched, domain))
    penalty = _sums(distances - inner_distances, unit) / _sums(pairs - inner_pairs, unit).clamp(1)
    return losses + (recipe.objective.settled(name).weight or 0.0) * ramp * penalty


def _spread(logits: Tensor, group: Tensor) -> tuple[Tensor, Tensor]:
    """Each record's share of its group's squared distances between pairs, and of those pairs."""
    size = group.bincount()[group].to(logits.dtype)
    mean = _sums(logits, group).index_select(0, group) / size.unsqueeze(1)
    return size * (logits - mean).square().sum(dim=1), (size - 1) / 2


def _sums(values: Tensor, group: Tensor) -> Tensor:
    return values.new_zeros(int(group.max()) + 1, *values.shape[1:]).index_add(0, group, values)


def _refine(group: Tensor, column: Tensor) -> Tensor:
    """Number the groups that records form if they must also agree in `column`."""
    codes = torch.unique(column, return_inverse=True)[1]
    return torch.unique(group * len(codes) + codes, return_inverse=True)[1]
