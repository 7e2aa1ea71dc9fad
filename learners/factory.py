"""The learner and the model that a recipe calls for. Their library is imported only here."""

from ..streams.dataset import Schema
from .interfaces import NO_RUN, Learner, LearnerContext, LoadableModel
from .recipe import Recipe


def build_learner(
    recipe: Recipe, schema: Schema, key: bytes, signing_key: bytes, context: LearnerContext = NO_RUN
) -> Learner:
    if recipe.learner.river:
        from .river.learner import RiverLearner

        return RiverLearner(recipe.learner, schema, key, signing_key)
    if recipe.federation.enabled:
        from .federated.learner import FederatedLearner

        return FederatedLearner(recipe, schema, key, context)
    from .training.learner import TorchLearner

    return TorchLearner(recipe, schema, key, context)


def build_model(recipe: Recipe, schema: Schema, device: str, signing_key: bytes) -> LoadableModel:
    if recipe.learner.river:
        from .river.scoring import RiverModel

        return RiverModel(recipe.learner.model, schema, signing_key)
    from .networks.scoring import TorchModel

    return TorchModel(recipe, schema, device)
