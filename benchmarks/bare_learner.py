"""The learner's own steps, where nothing is installed but torch, torchvision and NumPy.

Importing this makes the source beside it importable as `privdrift`, if the package is missing.
`BareLearner` joins the same parts as `TorchLearner`, without the config and the snapshots.
"""

import sys
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import torch
from torch.nn.functional import cross_entropy

INSTALLED = all(find_spec(name) for name in ("privdrift", "pydantic"))
if not INSTALLED:
    # An empty `privdrift.streams`, since its __init__.py would import pydantic.
    for name, folder in (("privdrift", ""), ("privdrift.streams", "streams")):
        sys.modules[name] = package = ModuleType(name)
        package.__path__ = [str(Path(__file__).resolve().parents[1] / folder)]

from privdrift.learners.allocator import keep_freed_memory  # noqa: E402
from privdrift.learners.networks.device import choose_device  # noqa: E402
from privdrift.learners.networks.network import Network  # noqa: E402
from privdrift.learners.objectives import Minibatch  # noqa: E402
from privdrift.learners.training.feed import Feed  # noqa: E402
from privdrift.learners.training.optimisers import build_optimiser  # noqa: E402
from privdrift.learners.training.schedule import shuffled  # noqa: E402
from privdrift.learners.training.stepper import Stepper  # noqa: E402
from privdrift.learners.training.training_set import TrainingSet  # noqa: E402
from privdrift.streams.seeds import derive_seed  # noqa: E402

KEY = b"key"
CLASSIFYING = {"task": "classification", "scale": (), "bands": (), "text": False}
DEFAULTS = {
    **{"model": "cnn", "objective": "erm", "batch_size": 64, "augment": "none"},
    **{"augment_once": False, "optimiser": "adam", "learning_rate": 1e-3, "weight_decay": 0.0},
    **{"device": "auto", "precision": "auto", "compile": False},
    **{"cuda_graph": False, "channels_last": True},
}


class BareLearner:
    """For images of `shape`. `given` are keys of `[learner]`."""

    def __init__(self, shape: tuple[int, ...], classes: int, **given: Any) -> None:
        self.settings = settings = SimpleNamespace(**DEFAULTS | given)
        schema = SimpleNamespace(classes=range(classes), shape=shape, features=(), **CLASSIFYING)
        self.device = choose_device(settings.device)
        if self.device.type == "cpu":
            keep_freed_memory()
        torch.manual_seed(derive_seed(KEY, "weights"))
        self.network = Network(settings.model, schema).to(self.device)
        self.network.lay_out(channels_last=settings.channels_last)
        self.optimiser = build_optimiser(settings, self.network)
        self.stepper = Stepper(self.network, self.optimiser, settings.precision)
        if settings.compile:
            self.stepper.compile(settings.batch_size)
        if settings.cuda_graph:
            self.stepper.capture()

    def feed(self, x: Any, y: Any) -> Feed:
        return Feed(TrainingSet(x, y), self.settings, self.device)

    def epoch(self, feed: Feed, window: int = 1, number: int = 1) -> float:
        torch.manual_seed(derive_seed(KEY, "epoch", window, number))
        picks = shuffled(len(feed.records), self.settings.batch_size, feed.home)
        steps = (Minibatch(*feed.take(pick.places)) for pick in picks)
        return self.stepper.descend(lambda net, step: cross_entropy(net(step.x), step.y), steps)
