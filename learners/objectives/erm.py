"""Empirical risk minimisation: the mean of the task's loss, and nothing else."""

from collections.abc import Callable

from torch import Tensor

from .step import TrainingStep


def erm(network: Callable[[Tensor], Tensor], step: TrainingStep) -> Tensor:
    """A network that cannot tell two classes apart loses ln 2:

    >>> import torch
    >>> round(erm(lambda x: x, TrainingStep(torch.zeros(3, 2), torch.tensor([0, 1, 1]))).item(), 4)
    0.6931
    """
    if step.task.class_logits:
        return step.cross_entropy(network(step.x))
    return step.task.training_losses(network(step.x), step.y).mean()
