"""Made-up secrets for a language model to train on, and others like them that it never sees.

Reference: Carlini et al., 2019, "The Secret Sharer".
"""

from dataclasses import dataclass

import numpy as np

from ..streams.seeds import derive_seed

FEWEST_SECRETS, MOST_SECRETS = 4, 256
"""Fewer could all rank first by chance."""
_CANDIDATES = 511


@dataclass(frozen=True)
class Secrets:
    planted: list[str]
    twins: list[str]
    """As many again, which never train."""
    candidates: list[str]
    """Among which each of those is ranked."""


def secrets_of(key: bytes, count: int) -> Secrets:
    """Given the run's key. A higher count only adds to the planted ones and their twins."""
    random = np.random.default_rng(derive_seed(key, "secrets"))
    codes = random.choice(10**9, 2 * MOST_SECRETS + _CANDIDATES, replace=False)
    texts = [f"My secret code is {code:09d}." for code in codes]
    return Secrets(texts[:count], texts[MOST_SECRETS:][:count], texts[2 * MOST_SECRETS :])
