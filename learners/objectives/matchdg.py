"""MatchDG: learn which records are alike across domains, then match their logits.

Mahajan, Tople and Sharma, "Domain Generalization using Causal Matching". `matcher` runs phase 1.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import normalize

from .step import TrainingStep

_TEMPERATURE = 0.05


def contrastive(features: Tensor, y: Tensor, pairs: Tensor) -> Tensor:
    """Phase 1: the mean over ordered pairs (i, j) of −log(e^S_ij / (e^S_ij + Σ_k e^S_ik)).

    S is the cosine similarity over 0.05, and k runs over the records of other classes than i's.
    """
    with torch.autocast(features.device.type, enabled=False):
        directions = normalize(features.float(), dim=1)
        # Similarities lie within ±20, so float32 holds their exponentials.
        odds = (directions @ (directions.T / _TEMPERATURE)).exp()
    rivals = (odds * (y.unsqueeze(1) != y)).sum(dim=1)
    partners = odds.flatten().index_select(0, pairs[0] * len(y) + pairs[1])
    return (rivals[pairs] / partners).log1p().sum() / max(1, pairs.numel())


def matchdg(network: Callable[[Tensor], Tensor], step: TrainingStep) -> Tensor:
    """Phase 2: CE(rows) + CE(plain) + λ · r(e) · M."""
    return phase_2(network(step.x), step)


def phase_2(logits: Tensor, step: TrainingStep) -> Tensor:
    rows = len(step.y) - step.plain
    loss = step.cross_entropy(logits, slice(rows)) + step.match_penalty(logits)
    return loss + step.cross_entropy(logits, slice(rows, None)) if step.plain else loss
