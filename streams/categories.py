"""Categories as numbers that every process computes alike, with no vocabulary to share."""

import hashlib
from collections.abc import Iterable

import numpy as np

from .batch import Array


def category_codes(texts: Iterable[str | None]) -> Array:
    """The first 24 bits of each text's SHA-256, which float32 holds exactly; NaN for a missing one.

    A code is a name, not an amount. Of 1,000 categories, two share one in 3% of such columns.

    >>> category_codes(["abc", None]).tolist()  # SHA-256 of "abc" begins ba7816
    [12220438.0, nan]
    """
    return np.array(
        [
            np.nan if text is None else int.from_bytes(hashlib.sha256(text.encode()).digest()[:3])
            for text in texts
        ],
        np.float32,
    )
