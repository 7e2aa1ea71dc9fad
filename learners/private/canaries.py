"""Made-up records with random labels, which a model can only know by having trained on them.

They are drawn from the run's key and the schema. A relabelled copy of a real record would give
that record's unit a second gradient, or train on a holdout. This does not import torch.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...streams.batch import Array, Batch
from ...streams.dataset import Schema
from ...streams.seeds import derive_seed
from ...streams.texts import as_rows
from ..canary_secrets import secrets_of
from .declared_columns import columns_of
from .settings import MOST_CANARIES, DpSettings

CANARY = "privdrift.canary"
"""The attribute that numbers the planted records from 1. Real ones have 0."""


@dataclass(frozen=True)
class Canaries:
    records: Batch
    member: Array
    """For each, the fair coin that says whether the learner trains on it."""


def canaries_of(
    key: bytes, settings: DpSettings, schema: Schema, window: int, like: Batch
) -> Canaries:
    """A window's canaries, given the run's key. `like` gives only its columns and its type."""
    count = settings.canaries
    random = np.random.default_rng(derive_seed(key, "canaries", window))
    x = _features(random, settings, schema, like.x.dtype)
    y = random.integers(len(schema.classes), size=count)
    numbers = window * MOST_CANARIES + np.arange(1, count + 1)
    coins = np.random.default_rng(derive_seed(key, "canary coins", window)).random(count) < 0.5
    return Canaries(_named(x, y, numbers, like), coins)


def planted(key: bytes, settings: DpSettings, schema: Schema, window: int, share: Batch) -> Batch:
    """The learner's share of a window, with the canaries whose coins came up."""
    if not settings.canaries:
        return share
    canaries = canaries_of(key, settings, schema, window, share)
    return _joined(share, canaries.records[canaries.member])


def with_secrets(key: bytes, count: int, share: Batch) -> Batch:
    """A language model's share of a window, with the secrets that are planted."""
    if not count:
        return share
    x = as_rows(secrets_of(key, count).planted, [""] * count, share.x.shape[1])
    return _joined(share, _named(x, np.zeros(count, int), np.arange(1, count + 1), share))


def _named(x: Array, y: Array, numbers: Array, like: Batch) -> Batch:
    names = np.array([f"{CANARY}/{number}" for number in numbers], object)
    shared = np.full(len(x), CANARY, object)
    text = {name: names if name in ("id", "group", "match") else shared for name in like.text()}
    return Batch(
        x, y, **text, attributes=dict.fromkeys(like.attributes, shared) | {CANARY: numbers}
    )


def _joined(share: Batch, canaries: Batch) -> Batch:
    marked = replace(share, attributes={**share.attributes, CANARY: np.zeros(len(share), int)})
    return Batch.concat([marked, canaries])


def _features(
    random: np.random.Generator, settings: DpSettings, schema: Schema, dtype: np.dtype
) -> Array:
    shape = (settings.canaries, *schema.shape)
    if dtype == np.uint8:
        return random.integers(256, size=shape, dtype=np.uint8)
    if not (schema.features and (settings.bounds or settings.categories)):
        return random.standard_normal(shape, np.float32)
    columns, x = columns_of(settings, schema), np.full(shape, np.nan, np.float32)
    numeric = np.setdiff1d(np.arange(shape[1]), schema.categorical)
    x[:, numeric] = random.uniform(*columns.bounds.T, size=(len(x), len(numeric)))
    for at, codes in zip(schema.categorical, columns.codes, strict=True):
        if len(codes):
            x[:, at] = random.choice(codes, len(x))
    return x
