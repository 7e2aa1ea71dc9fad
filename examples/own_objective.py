"""An objective of your own: `learner.objective = "own_objective:smoothed"`."""

from collections.abc import Callable

from torch import Tensor
from torch.nn.functional import cross_entropy

from privdrift.learners.objectives import Minibatch


def smoothed(network: Callable[[Tensor], Tensor], batch: Minibatch) -> Tensor:
    """Cross-entropy with label smoothing."""
    return cross_entropy(network(batch.x), batch.y, label_smoothing=0.1)
