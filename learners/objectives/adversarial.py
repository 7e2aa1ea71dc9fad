"""Adversarial regularisation: the model is penalised for what a membership attacker can tell.

Reference: Nasr, Shokri and Houmansadr, 2018, "Machine Learning with Membership Privacy using
Adversarial Regularization". `training/adversary.py` has the attacker's side of the game.
"""

from collections.abc import Callable

from torch import Tensor
from torch.nn.functional import logsigmoid

from .step import TrainingStep


def adversarial(network: Callable[[Tensor], Tensor], step: TrainingStep) -> Tensor:
    """CE + λ · the mean of log h, where h is the adversary's belief that a record is a member.

    The penalty counts in the gradient only, so that the reported loss is the cross-entropy.
    """
    logits = network(step.x)
    loss = step.cross_entropy(logits)
    if step.adversary is None:
        return loss
    penalty = step.weight * logsigmoid(step.adversary(logits, step.y)).mean()
    return loss + (penalty - penalty.detach())
