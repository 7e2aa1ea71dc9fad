"""A made-up table for each task."""

import numpy as np
import pandas as pd

from support.texts import sentences

TAGS = ["fees", "lost card", "rude"]


def visits(count=3000, seed=0):
    """`days` is an amount that is often -1, `tags` are several labels, and `ill` is one class."""
    random = np.random.default_rng(seed)
    x, noise = random.normal(size=(2, count, 3)).round(3)
    marks = x + noise > 0.5
    table = pd.DataFrame(x, columns=list("abc")).assign(key=np.arange(count) + seed * 10**6)
    return table.assign(
        days=np.maximum(-1, (40 + 30 * x[:, 0] + 10 * noise[:, 0]).round(1)),
        tags=[[tag for tag, mark in zip(TAGS, row, strict=True) if mark] for row in marks],
        ill=marks[:, 0].astype(int),
    )


def table_for(task, count=3000):
    """With the `[data]` keys that read it."""
    if task == "causal_lm":
        return sentences(count), {"task": task, "text": "text"}
    label = {"classification": "ill", "regression": "days", "multilabel": "tags"}[task]
    return visits(count)[["key", *"abc", label]], {"task": task, "label": label, "id": "key"}


def indicators(table):
    return np.array([[tag in tags for tag in TAGS] for tags in table.tags]).astype(int)
