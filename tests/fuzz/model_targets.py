"""Model files from users: published by their own trainer, or given as weights to start from."""

import json

import numpy as np
import safetensors.numpy
import torch
from fuzz.target import Target

from privdrift.learners.external.published_model import PublishedModel
from privdrift.learners.external.settings import TrainerSettings
from privdrift.learners.networks.network import Network
from privdrift.learners.networks.pretrained import load_pretrained
from privdrift.streams import Schema
from support.onnx_files import linear

FACTORY = "support.onnx_files:torch_linear"
TABLE = Schema(("a", "b"), (3,), ("age", "cost", "town"), (2,))
X = np.arange(24, dtype=np.float32).reshape(8, 3) / 8
WEIGHTS = np.array([[1, 2], [3, 5], [-1, 4]], np.float32)
LINEAR = safetensors.numpy.save({"weight": WEIGHTS.T.copy(), "bias": WEIGHTS[0]})


def published(path):
    model = PublishedModel(TrainerSettings(topic="t", outputs="logits", model=FACTORY), TABLE)
    model.load(path.read_bytes())
    model.try_on(X)


def network():
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return Network(FACTORY, TABLE)


def pretrained(path):
    load_pretrained(taught := network(), str(path))
    assert taught.is_finite()
    taught.encoder.fit(X)


def fitted():
    (taught := network()).encoder.fit(X)
    return taught.weights()


def headed(file, read):
    """A target that changes only the header of a safetensors file, and keeps its length true."""
    end = 8 + int.from_bytes(file[:8], "little")
    header = json.dumps(json.loads(file[8:end]), sort_keys=True).encode()
    return Target(header, read, pack=lambda new: len(new).to_bytes(8, "little") + new + file[end:])


TARGETS = {
    "onnx": Target(linear(WEIGHTS).SerializeToString(), published),
    "onnx-fixed-batch": Target(linear(WEIGHTS, rows=4).SerializeToString(), published),
    "safetensors": Target(LINEAR, published),
    "safetensors-header": headed(LINEAR, published),
    "pretrained": Target(fitted(), pretrained),
    "pretrained-header": headed(fitted(), pretrained),
}
