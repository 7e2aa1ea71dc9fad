"""Invariant risk minimisation: no domain should gain from rescaling the logits.

Arjovsky, Bottou, Gulrajani and Lopez-Paz, "Invariant Risk Minimization".
"""

from collections.abc import Callable

from torch import Tensor

from .step import TrainingStep


def irm(network: Callable[[Tensor], Tensor], step: TrainingStep) -> Tensor:
    """(CE + λ · P) / max(1, λ), and during the warm-up CE alone.

    P is the mean over domains of the squared slope of CE(w · logits) at w = 1.
    """
    logits = network(step.x).float()
    loss = step.cross_entropy(logits)
    if step.epochs_done < (step.settings.warmup or 0):
        return loss
    assert step.domain is not None
    # The slope in closed form, which spares a second backward pass.
    true = logits.gather(1, step.y.unsqueeze(1)).squeeze(1)
    target = true.lerp(logits.mean(dim=1), step.smoothing) if step.smoothing else true
    slopes = (logits.softmax(dim=1) * logits).sum(dim=1) - target
    within = step.domain.unique().unsqueeze(1) == step.domain
    penalty = ((within * slopes).sum(dim=1) / within.sum(dim=1)).square().mean()
    return (loss + step.weight * penalty) / max(1, step.weight)
