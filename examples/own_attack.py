"""An attack of your own: `monitor.attacks = ["own_attack:lead"]`."""

import numpy as np

from privdrift.attacks import Attack, Evidence


def _lead(evidence: Evidence) -> np.ndarray:
    """How far the true class is ahead of its closest rival. Higher must mean "member"."""
    true = np.arange(evidence.logits.shape[1]) == evidence.labels[:, None]
    return evidence.logits[true] - np.where(true, -np.inf, evidence.logits).max(axis=1)


lead = Attack(_lead)
