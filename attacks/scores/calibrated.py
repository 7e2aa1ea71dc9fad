"""The loss, less what a reference's loss says of the record's difficulty.

Reference: Watson et al., 2022, "On the Importance of Difficulty Calibration in Membership
Inference Attacks".
"""

from ..evidence import Array, Evidence, required
from .margin import difference, loss_of, own_margins


def loss_difference(evidence: Evidence) -> Array:
    """The references' mean loss minus the model's. Unlike RMIA, it holds at any scale of loss.

    >>> import numpy as np
    >>> outputs = Evidence(np.log([[0.9, 0.1]]), np.array([0]), offline=np.array([[0.0]]))
    >>> np.exp(loss_difference(outputs)).round(4)  # 0.9 / 0.5
    array([1.8])
    """
    references = loss_of(required(evidence.offline, "offline")).mean(axis=0)
    # A text's loss is a mean over its tokens, and each token adds to the evidence.
    tokens = evidence.signals.get("tokens", 1)
    return difference(references, loss_of(own_margins(evidence))) * tokens
