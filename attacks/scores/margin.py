"""Logit margins: log-odds that keep their precision where probabilities round to 0 or 1."""

from collections.abc import Callable

import numpy as np

from ..evidence import Array, Evidence

_BLOCK = 32_768


def margin(logits: Array, labels: Array) -> Array:
    """The true class's logit minus the log-sum-exp of the others, for each row.

    A logit of -inf is a probability of zero. A row with a NaN logit has a NaN margin.

    >>> margin(np.log([[0.8, 0.1, 0.1]]), np.array([0])).round(4)
    array([1.3863])
    >>> margin(np.array([[900.0, 0.0], [1000.0, 0.0]]), np.array([0, 0]))
    array([ 900., 1000.])
    """
    logits, labels = np.asarray(logits), np.asarray(labels, dtype=np.intp)
    if logits.ndim != 2 or labels.shape != logits.shape[:1]:
        raise ValueError(
            f"Expected logits of shape (rows, classes) and one label a row, not shapes "
            f"{logits.shape} and {labels.shape}."
        )
    if len(labels) and not 0 <= labels.min() <= labels.max() < logits.shape[1]:
        raise ValueError(f"Labels must be class numbers from 0 to {logits.shape[1] - 1}.")
    return in_blocks(_margin, logits, labels)


def own_margins(evidence: Evidence) -> Array:
    """The audited model's, whatever the task."""
    if evidence.margins is not None:
        return evidence.margins
    return margin(evidence.logits, evidence.labels)


def _margin(logits: Array, labels: Array) -> Array:
    others, rows = logits.astype(np.float64), np.arange(len(labels))
    own = others[rows, labels]
    others[rows, labels] = -np.inf
    with np.errstate(invalid="ignore", over="ignore"):
        return own - log_sum_exp(others, axis=1)


def in_blocks(function: Callable[[Array, Array], Array], logits: Array, labels: Array) -> Array:
    """Apply a function of rows to a few at a time, so that its temporaries stay in the cache."""
    step = max(1, _BLOCK // max(1, logits.shape[1]))
    starts = range(0, max(1, len(labels)), step)
    return np.concatenate([function(logits[s : s + step], labels[s : s + step]) for s in starts])


def loss_of(margins: Array) -> Array:
    """The cross-entropy that each margin stands for.

    >>> loss_of(np.array([0.0, np.inf, -np.inf])).round(4)
    array([0.6931, 0.    ,    inf])
    """
    with np.errstate(invalid="ignore"):
        return np.logaddexp(0.0, -np.asarray(margins, dtype=np.float64))


def margin_of_loss(losses: Array) -> Array:
    """The inverse of `loss_of`.

    >>> margin_of_loss(np.array([0.0, np.log(2), np.inf])).round(4)
    array([ inf,   0., -inf])
    """
    with np.errstate(divide="ignore"):
        return -losses - np.log(-np.expm1(-losses))


def mean_margin(margins: Array) -> Array:
    """The margin of the mean probability, along the first axis.

    >>> mean_margin(np.array([[np.inf], [np.inf], [np.inf], [-np.inf]])).round(4)
    array([1.0986])
    """
    return log_sum_exp(-loss_of(margins), axis=0) - log_sum_exp(-loss_of(-margins), axis=0)


def class_margins(logits: Array) -> Array:
    """The margin that each class would have if it were the true one: (rows, classes)."""
    logits = np.asarray(logits, dtype=np.float64)
    top = logits.argmax(axis=1)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        log_p = np.where(logits == -np.inf, -np.inf, logits - log_sum_exp(logits, axis=1)[:, None])
        margins = log_p - np.log1p(-np.exp(log_p))
    # Only the top class can have a probability near 1, where 1 - p loses its digits.
    margins[np.arange(len(top)), top] = _margin(logits, top)
    return margins


def log_sum_exp(values: Array, axis: int) -> Array:
    """As scipy's, whose import would be a large part of a short command's time."""
    peak = values.max(axis=axis, keepdims=True, initial=-np.inf)
    shift = np.where(np.isfinite(peak), peak, 0.0)
    with np.errstate(divide="ignore", over="ignore"):
        return np.log(np.exp(values - shift).sum(axis=axis)) + shift.squeeze(axis)


def difference(left: Array, right: Array) -> Array:
    """`left - right`, where two equal infinities differ by nothing."""
    with np.errstate(invalid="ignore"):
        return np.where(left == right, 0.0, left - right)
