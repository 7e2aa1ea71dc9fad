"""Small images from several domains, and learners of each objective for them."""

import numpy as np

from privdrift.learners.interfaces import LearnerContext
from privdrift.learners.objectives.settings import ObjectiveSettings
from privdrift.learners.recipe import Recipe
from privdrift.learners.settings import LearnerSettings
from privdrift.learners.training.learner import TorchLearner
from privdrift.streams import Batch, Schema
from privdrift.streams.holdout import Holdout, HoldoutSettings

IMAGES = Schema(("0", "1", "2"), (4, 4, 1), sources=("a", "b", "c"))
TABLE = Schema(IMAGES.classes, (16,), tuple(f"x{n}" for n in range(16)), sources=IMAGES.sources)
AUDITED = LearnerContext(holdout=Holdout(b"key", HoldoutSettings()))


def objects_in(domains, count=24, seed=0, schema=IMAGES):
    """Each object once in each domain. The class sets the brightness, and the domain adds some."""
    random = np.random.default_rng(seed)
    y = np.arange(count) % 3
    base = random.integers(0, 30, (count, 16)) + 90 * y[:, None]
    x = np.concatenate([base + 8 * "abcd".index(name) for name in domains])
    x = x.reshape(-1, *schema.shape).astype(np.uint8 if len(schema.shape) == 3 else np.float32)
    match = np.tile([f"{seed}/{number}" for number in range(count)], len(domains))
    return Batch(x, np.tile(y, len(domains)), domain=np.repeat(list(domains), count), match=match)


def schema_for(name):
    return TABLE if name == "oracle" else IMAGES


def recipe_for(name, objective=(), **learner):
    needs = {"oracle": {"mask": ["x0"]}, "matchdg": {"match_epochs": 2}}
    needs["hybrid"] = needs["matchdg"]
    needs["relaxloss"] = {"target_loss": 0.1}
    usual = {"model": "slab", "device": "cpu", "precision": "float32", "batch_size": 24}
    usual |= {"augment": "crop"} if name == "hybrid" else {}
    return Recipe(
        LearnerSettings(objective=name, **usual | learner),
        objective=ObjectiveSettings(**needs.get(name, {}) | dict(objective)),
    )


def learner_for(name, objective=(), context=AUDITED, schema=None, **learner):
    recipe = recipe_for(name, objective, **learner)
    built = TorchLearner(recipe, schema or schema_for(name), b"key", context)
    built.begin()
    return built
