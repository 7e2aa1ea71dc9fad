"""The learner and the model that `learner.model` calls for. Their library is imported only here."""

from ..streams.dataset import Schema
from .seams import Learner, LoadableModel
from .settings import LearnerSettings


def build_learner(settings: LearnerSettings, schema: Schema, key: bytes) -> Learner:
    from .torch_learner import TorchLearner

    return TorchLearner(settings, schema, key)


def build_model(settings: LearnerSettings, schema: Schema, device: str) -> LoadableModel:
    from .torch_model import TorchModel

    return TorchModel(settings.model, schema, device)
