"""Small tables, and ways of training on them."""

import numpy as np
import pandas as pd
from sklearn.base import clone

FEATURES = ["a", "b", "c"]
KEYED = {"label": "y", "id": "id", "seed": 1}


def noisy(rows=600, seed=0):
    """A fifth of the labels cannot be told from the features, so a full tree gives them away."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(rows, 3)), columns=FEATURES)
    return table.assign(y=(table.a + random.normal(size=rows) > 0).astype(int), id=range(rows))


def function_of(estimator, calls=None):
    def fit(records):
        if calls is not None:
            calls.append(records)
        return clone(estimator).fit(records[FEATURES], records.y)

    return fit
