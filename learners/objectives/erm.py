"""Empirical risk minimisation: the mean cross-entropy, and nothing else."""

from collections.abc import Callable

from torch import Tensor
from torch.nn.functional import cross_entropy

from . import Minibatch


def erm(network: Callable[[Tensor], Tensor], batch: Minibatch) -> Tensor:
    """A network that cannot tell two classes apart loses ln 2:

    >>> import torch
    >>> round(erm(lambda x: x, Minibatch(torch.zeros(3, 2), torch.tensor([0, 1, 1]))).item(), 4)
    0.6931
    """
    return cross_entropy(network(batch.x), batch.y)
