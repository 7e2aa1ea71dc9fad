"""Empirical risk minimisation: the mean cross-entropy, and nothing else."""

from collections.abc import Callable

from torch import Tensor

from .step import TrainingStep


def erm(network: Callable[[Tensor], Tensor], step: TrainingStep) -> Tensor:
    """A network that cannot tell two classes apart loses ln 2:

    >>> import torch
    >>> round(erm(lambda x: x, TrainingStep(torch.zeros(3, 2), torch.tensor([0, 1, 1]))).item(), 4)
    0.6931
    """
    return step.cross_entropy(network(step.x))
