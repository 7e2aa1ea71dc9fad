"""RelaxLoss: the training loss is held at a level that unseen records can reach too.

Reference: Chen, Yu and Fritz, 2022, "RelaxLoss: Defending Membership Inference Attacks without
Losing Utility".
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

from .step import TrainingStep


def relaxloss(network: Callable[[Tensor], Tensor], step: TrainingStep) -> Tensor:
    """Descends while the step's loss is over the target. Under it, epochs take turns to ascend and
    to flatten the other classes' probabilities.

    Only the gradient follows those rules. The value is always the cross-entropy, so that the
    reported loss can be read against the target.
    """
    assert step.settings.target_loss is not None
    logits = network(step.x).float()
    loss = step.cross_entropy(logits)
    relaxed = cross_entropy(logits, flattened(logits, step.y)) if step.epochs_done % 2 else -loss
    # Not an `if`, which would wait for the device in every step.
    followed = torch.where(loss >= step.settings.target_loss, loss, relaxed)
    return loss.detach() + (followed - followed.detach())


def flattened(logits: Tensor, y: Tensor) -> Tensor:
    """The true class keeps its probability, and the others share the rest evenly.

    >>> flattened(torch.tensor([[0.5, 0.4, 0.1]]).log(), torch.tensor([0]))
    tensor([[0.5000, 0.2500, 0.2500]])
    """
    classes = logits.shape[1]
    own = logits.detach().softmax(dim=1).gather(1, y.unsqueeze(1))
    return torch.where(one_hot(y, classes).bool(), own, (1 - own) / (classes - 1))
