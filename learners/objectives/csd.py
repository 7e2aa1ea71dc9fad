"""CSD, of rank 1: a head common to all domains predicts, and a second takes up their differences.

Piratla, Netrapalli and Sarawagi, "Efficient Domain Generalization via Common-Specific Low-Rank
Decomposition".
"""

from torch import Tensor
from torch.nn.functional import linear

from ..networks.heads import CommonHead
from ..networks.network import Network
from .step import TrainingStep


def csd(network: Network, step: TrainingStep) -> Tensor:
    """CE(z0) + λ · (CE(tanh(a) · z0 + tanh(u_d) · z1) + Σ_c (W0_c · W1_c)² / 2K), with λ = 1."""
    head = network.head
    assert isinstance(head, CommonHead) and step.domain is not None
    common, features = network.with_features(step.x)
    specific = linear(features, head.specific_weight, head.specific_bias)
    shares = head.specific_shares[step.domain % len(head.specific_shares)]
    mixed = head.common_share.tanh() * common + shares.tanh().unsqueeze(1) * specific
    overlap = (head.weight * head.specific_weight).sum(dim=1).square().mean() / 2
    return step.cross_entropy(common) + step.weight * (step.cross_entropy(mixed) + overlap)
