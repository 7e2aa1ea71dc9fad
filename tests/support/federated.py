"""Small federations, and models and objectives that misbehave for the marked records only."""

import numpy as np
import safetensors.numpy
from torch import nn
from torch.nn.functional import cross_entropy

from privdrift.learners.factory import build_learner
from privdrift.learners.federated.settings import FederationSettings
from privdrift.learners.interfaces import WEIGHTS
from privdrift.learners.private.settings import DpSettings
from privdrift.learners.recipe import Recipe
from privdrift.learners.settings import LearnerSettings
from privdrift.streams import Batch, Dataset, Schema

SCHEMA = Schema(("no", "yes"), (3,))
TABLE = Schema(("no", "yes"), (3,), ("p", "q", "r"))
DIES, TURNS_NAN = 101.0, 102.0


def tiny(shape, classes):
    """Its first layer's running mean becomes that of the last step's inputs."""
    first = nn.BatchNorm1d(shape[0], momentum=1.0)
    return nn.Sequential(first, nn.Linear(shape[0], 8), nn.Dropout(0.2), nn.Linear(8, classes))


def fragile(network, batch):
    if (batch.x == DIES).any():
        raise MemoryError("out of memory")
    return cross_entropy(network(batch.x), batch.y) * (np.nan if TURNS_NAN in batch.x else 1)


def records(rows, seed=0, *, site="a", fill=None):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 3)) if fill is None else np.full((rows, 3), fill)
    ids = [f"{site}-{seed}-{row}" for row in range(rows)]
    return Batch(x, random.integers(2, size=rows), id=np.array(ids), domain=np.full(rows, site))


def one_window(settings, seed):
    """A table, so that the encoder has to travel too."""
    return Dataset(TABLE, lambda: [records(200)], size=200)


def by_site(sites, **more):
    return {"clients": len(sites), "shards": "column", "column": "domain", "values": sites} | more


def learner_of(federation, schema=SCHEMA, dp=None, **learner):
    settings = LearnerSettings(**{"model": f"{__name__}:tiny", "device": "cpu"} | learner)
    recipe = Recipe(settings, FederationSettings(**federation), DpSettings(**dp or {}))
    built = build_learner(recipe, schema, b"key", b"signing")
    built.begin()
    return built


def tensors(learner, part=WEIGHTS):
    return safetensors.numpy.load(learner.snapshot()[part])
