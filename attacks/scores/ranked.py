"""An attack on a regression that does not depend on the scale of its predictions."""

from ..evidence import Array, Evidence


def rank_error(evidence: Evidence) -> Array:
    """Minus the distance between the prediction's rank and the target's, among all the records.

    A model of the target's logarithm or standard score has large residuals on its members too.
    """
    return -evidence.signals["rank_error"]
