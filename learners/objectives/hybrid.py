"""Hybrid: MatchDG, and each image also matched with its own augmented copy.

Mahajan, Tople and Sharma, "Domain Generalization using Causal Matching".
"""

from collections.abc import Callable

import torch
from torch import Tensor

from .matchdg import phase_2
from .step import TrainingStep


def hybrid(network: Callable[[Tensor], Tensor], step: TrainingStep) -> Tensor:
    """MatchDG's loss + λ_aug · the plain records' mean squared distance from their originals."""
    assert step.originals is not None
    count = len(step.x)
    logits, originals = network(torch.cat([step.x, step.originals])).float().tensor_split([count])
    distance = (logits[count - step.plain :] - originals).square().sum() / max(1, step.plain)
    return phase_2(logits, step) + (step.settings.augment_weight or 0.0) * distance
