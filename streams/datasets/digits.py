"""The demo's stream: real handwritten digits, with one injected fault near the end.

The images are scikit-learn's copy of Alpaydin and Kaynak's optical digits (UCI, 1998). A model can
only fit a random label by memorising its record, and that is what an attack detects.
"""

import numpy as np

from ..batch import Batch
from ..dataset import Dataset, DataSettings, Schema

COHORTS = ("week-1", "week-2", "week-3", "week-4")
RANDOMISED = 0.6
NOTE = (
    f"One change was injected on purpose: {RANDOMISED:.0%} of the labels of {COHORTS[-1]} were "
    "replaced with random ones. The images are real handwritten digits; the weeks are random "
    "quarters of them."
)


def load(settings: DataSettings, seed: int) -> Dataset:
    from sklearn.datasets import load_digits

    pixels, labels = (np.asarray(column) for column in load_digits(return_X_y=True))
    images = np.round(pixels * 255 / 16).astype(np.uint8).reshape(-1, 8, 8, 1)
    random = np.random.default_rng(seed)
    quarters = np.array_split(random.permutation(len(labels)), len(COHORTS))
    quarters = [rows[: settings.limit] for rows in quarters]
    spoiled = random.choice(quarters[-1], round(RANDOMISED * len(quarters[-1])), replace=False)
    labels[spoiled] = random.integers(10, size=len(spoiled))
    batches = [
        Batch(images[rows], labels[rows], id=rows, cohort=np.full(len(rows), name))
        for name, rows in zip(COHORTS, quarters, strict=True)
    ]
    schema = Schema(tuple("0123456789"), (8, 8, 1))
    return Dataset(schema, lambda: batches, size=sum(map(len, batches)), note=NOTE)
