"""Signs that the roles were not kept to. The user's code trains, so only its effects show."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ...attacks.roc import Roc
from ...streams.batch import Array
from ...streams.errors import InputError
from ...streams.tasks import Task
from ..alerts.misuse import knows_labels
from ..margins import margins_in
from ..pool.pool import Pool, Pooled
from .outputs import never_possible

_CHANCE = 1e-9
"""With which sound records are refused. A refusal stops a job, and there may be many calls."""
_CHANCE_OF_A_REFERENCE = 1e-6
_FEW = 0.02
_NO_ERROR = 1e-12
_TELLING = 30
"""Holdouts outside their commonest class, below which a model may get all right by luck."""
_FALSELY_SAFE = (
    "If the model has trained on holdouts, this audit reads falsely safe: train only on what "
    "may_train() allows, and declare cutoff= or earlier= for a model that is older than the run."
)
UNCHECKED = (
    "Roles came from Monitor.roles(), which keeps no record of the ids that it was asked about. If "
    "they were not those of the observed records, the model trained on holdouts and reads falsely "
    "safe. observe(records, trained=...) checks that."
)
NEVER_ASKED = f"may_train() has never been called for this model. {_FALSELY_SAFE}"


def check_both_sides(units: Array, member: Array) -> None:
    if member.all() and 0.5 ** len(set(units)) < _CHANCE:
        raise InputError(
            "the records that were handed over include members but not one holdout, so there is "
            "nothing to compare. Give observe() all the records, not only those that may_train() "
            "let through."
        )


def check_balance(rows: Pooled) -> None:
    """Where one side is partly missing, any change in the data would read as leakage."""
    check_both_sides(rows.unit, rows.member)
    members, holdouts = (len(set(rows.unit[rows.member == side])) for side in (True, False))
    if _beyond_chance(members, holdouts):
        raise InputError(
            f"the newest records have {members:,} members and {holdouts:,} holdouts, though a fair "
            "coin decides, so some are missing. Give observe() all the records, whatever "
            "may_train() says of them."
        )


def check_reference(task: Task, rows: Pooled, logits: Array) -> None:
    """A reference that trained on neither side cannot tell them apart."""
    rows, logits = _one_a_unit(rows, logits)
    if rows.member.all() or not rows.member.any():
        return
    scores = margins_in(task, logits, rows.records.y)
    auc = Roc(scores[rows.member], scores[~rows.member]).auc()
    if auc.bounded and auc.alert_bounds(_CHANCE_OF_A_REFERENCE)[0] > 0.5:
        raise InputError(
            f"the reference tells members from holdouts (AUC {auc.value:.2f}), so it has trained "
            "on members and would hide what the model leaks. Train it from scratch, only on the "
            "records that fit is given or that may_train(records, reference=True) allows; or give "
            "the base from before any tuning on these records."
        )


def unasked_roles(pool: Pool, unasked: Array) -> list[str]:
    """A doubt if the model's trainer cannot have known the roles of a part of some cohort."""
    if (share := _largest_share(pool, unasked)) <= _FEW:
        return []
    return [
        f"may_train() was never asked about {share:.0%} of a cohort's audited records, so the "
        "model may have trained on their holdouts. Ask it about the very records that you "
        "observe, before any scaling or augmentation, or name an id that is never renumbered."
    ]


def edited_records(pool: Pool, edited: Array) -> list[str]:
    """A doubt if the model may have learned other versions of some cohort's records."""
    if (share := _largest_share(pool, edited)) <= _FEW:
        return []
    return [
        f"{share:.0%} of a cohort's audited records came again with other values or a corrected "
        "label. Only the first version is audited, so what the model learned of the others is "
        "missed. If the id is a person's, name it as group=. If records are edited, hand over the "
        "whole table in a run with refit=True."
    ]


def _largest_share(pool: Pool, marked: Array) -> float:
    return max(
        marked[rows].mean() if len(rows) else 0 for rows in (*pool.core.values(), pool.recent)
    )


def unmatched_labels(logits: Array, classes: Sequence[str], labelled: int) -> list[str]:
    """A doubt if the model lacks a label, and predicts a class past the `labelled` ones instead."""
    lacking = np.flatnonzero(never_possible(logits)[:labelled])
    strange = logits.argmax(axis=1)[logits.argmax(axis=1) >= labelled]
    if not len(lacking) or not len(strange):
        return []
    return [
        f"The model predicts the class {classes[strange[0]]!r}, which matches no label, and never "
        f"the label {classes[lacking[0]]!r}. Hand over the labels as the model was taught them, or "
        "correct classes=."
    ]


def perfect_holdouts(task: Task, rows: Pooled, logits: Array) -> list[str]:
    """A warning, and no doubt, since some tasks are that easy."""
    y, (logits,) = _holdouts(rows, logits)
    right = task.errors(logits, y) < _NO_ERROR
    if right.all() and len(y) - np.bincount(task.strata(y), minlength=1).max() >= _TELLING:
        return [f"The model gets every holdout right. Its task may be easy. {_FALSELY_SAFE}"]
    return []


def known_holdouts(
    task: Task, rows: Pooled, logits: Array, references: Sequence[Array]
) -> list[str]:
    """A doubt if the model does far better on holdouts than each of its references."""
    if task.target == "text":  # Tuning is meant to beat the base.
        return []
    labels, (own, *others) = _holdouts(rows, logits, *references)
    signs: dict[str, Callable[..., bool]] = {"makes far fewer errors": partial(_fewer_errors, task)}
    signs |= {"has far lower losses": knows_labels} if task.class_logits else {}
    for sign, shows in signs.items():
        if others and all(shows(own, other, labels) for other in others):
            return [
                f"The model {sign} on holdouts than its reference. If the reference is trained "
                f"less well, train it as the model is. {_FALSELY_SAFE}"
            ]
    return []


def _holdouts(rows: Pooled, *logits: Array) -> tuple[Array, list[Array]]:
    out = ~rows.member
    rows, *answers = _one_a_unit(rows[out], *(each[out] for each in logits))
    return rows.records.y, answers


def _fewer_errors(task: Task, outputs: Array, reference: Array, y: Array) -> bool:
    own, other = (task.errors(each, y) for each in (outputs, reference))
    wins, losses = int((own < other).sum()), int((other < own).sum())
    return bool(3 * own.sum() < 2 * other.sum()) and _beyond_chance(wins, losses)


def _beyond_chance(heads: int, tails: int) -> bool:
    """For a fair coin, by Hoeffding's inequality."""
    return (heads - tails) ** 2 > 2 * (heads + tails) * math.log(2 / _CHANCE)


def _one_a_unit(rows: Pooled, *columns: Array) -> tuple[Pooled, *tuple[Array, ...]]:
    first = np.unique(rows.priority, return_index=True)[1]
    return rows[first], *(column[first] for column in columns)
