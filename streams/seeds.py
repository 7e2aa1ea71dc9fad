"""Keys and seeds derived by name, so that each use of randomness can be repeated alone."""

import hmac

import numpy as np


def derive_key(key: bytes, *names: object) -> bytes:
    """An independent 32-byte key for the purpose that `names` spell out."""
    return hmac.digest(key, "/".join(map(str, names)).encode(), "sha256")


def derive_seed(key: bytes, *names: object) -> int:
    """A 63-bit seed, which numpy and torch both accept."""
    return int.from_bytes(derive_key(key, *names)[:8]) >> 1


def generator(seed: int, *purpose: object) -> np.random.Generator:
    """By name, so that one part of a data set does not depend on which others are chosen."""
    return np.random.default_rng(derive_seed(str(seed).encode(), *purpose))
