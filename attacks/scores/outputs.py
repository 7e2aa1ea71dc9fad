"""Attacks that read one record's outputs and nothing else.

References: Yeom et al., 2018, "Privacy Risk in Machine Learning" (loss, correctness);
Salem et al., 2019, "ML-Leaks" (confidence).
"""

import numpy as np

from ..evidence import Array, Evidence
from .margin import margin, own_margins


def loss(evidence: Evidence) -> Array:
    """The margin, which orders records as minus the loss does.

    >>> loss(Evidence(np.array([[3.0, 0.0], [3.0, 0.0]]), labels=np.array([0, 1])))
    array([ 3., -3.])
    """
    return own_margins(evidence)


def confidence(evidence: Evidence) -> Array:
    """The log-odds of the largest probability, whatever the label.

    >>> confidence(Evidence(np.array([[3.0, 0.0], [3.0, 0.0]]), labels=np.array([0, 1])))
    array([3., 3.])
    """
    return margin(evidence.logits, evidence.logits.argmax(axis=1))


def correctness(evidence: Evidence) -> Array:
    """1 where the prediction is right, else 0.

    >>> correctness(Evidence(np.array([[3.0, 0.0], [3.0, 0.0]]), labels=np.array([0, 1])))
    array([1., 0.])
    """
    right = evidence.logits.argmax(axis=1) == evidence.labels
    return np.where(np.isnan(evidence.logits).any(axis=1), np.nan, right)
