"""The learner and the model that `learner.model` calls for. Their library is imported only here."""

from ..streams.dataset import Schema
from .seams import Learner, LoadableModel
from .settings import LearnerSettings


def build_learner(
    settings: LearnerSettings, schema: Schema, key: bytes, signing_key: bytes
) -> Learner:
    if settings.river:
        from .river_learner import RiverLearner

        return RiverLearner(settings, schema, key, signing_key)
    from .torch_learner import TorchLearner

    return TorchLearner(settings, schema, key)


def build_model(
    settings: LearnerSettings, schema: Schema, device: str, signing_key: bytes
) -> LoadableModel:
    if settings.river:
        from .river_model import RiverModel

        return RiverModel(settings.model, schema, signing_key)
    from .torch_model import TorchModel

    return TorchModel(settings.model, schema, device)
