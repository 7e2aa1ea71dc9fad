"""Attacks on a language model, from what its task has noted of each text's tokens.

References: Carlini et al., 2021, "Extracting Training Data from Large Language Models" (zlib); Shi
et al., 2024, "Detecting Pretraining Data from Large Language Models" (Min-K%); Zhang et al., 2025,
"Min-K%++: Improved Baseline for Detecting Pre-Training Data from Large Language Models".
"""

from ..evidence import Array, Evidence
from .margin import loss_of, own_margins


def zlib(evidence: Evidence) -> Array:
    """Minus the mean loss over the compressed size, which stands for how hard the text is.

    >>> import numpy as np
    >>> text = Evidence(np.empty((1, 0)), np.zeros(1), margins=np.zeros(1), signals={"zlib": 10})
    >>> zlib(text).round(4)
    array([-0.0693])
    """
    return -loss_of(own_margins(evidence)) / evidence.signals["zlib"]


def min_k(evidence: Evidence) -> Array:
    """The mean log-probability of the least likely fifth of the tokens."""
    return evidence.signals["min_k"]


def min_k_plus(evidence: Evidence) -> Array:
    """The same, with each standardised by the mean and spread that the model expects there."""
    return evidence.signals["min_k_plus"]
