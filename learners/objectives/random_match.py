"""Random-Match: records of one class from different domains should get the same logits.

Mahajan, Tople and Sharma, "Domain Generalization using Causal Matching".
"""

from collections.abc import Callable

from torch import Tensor

from .step import TrainingStep


def random_match(network: Callable[[Tensor], Tensor], step: TrainingStep) -> Tensor:
    """CE + λ · r(e) · M, where M is the mean squared distance between partners' logits."""
    logits = network(step.x)
    return step.cross_entropy(logits) + step.match_penalty(logits)
