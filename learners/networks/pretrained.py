"""Weights to start from: a safetensors file, or torchvision's for ImageNet."""

import logging

import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor, nn

from ...streams.errors import InputError
from .network import Network

_log = logging.getLogger(__name__)
_TORCHVISION = ("efficientnet_b0", "resnet18", "densenet121")


def load_pretrained(network: Network, source: str) -> None:
    """Every tensor must fit, except a last layer for another number of classes."""
    given = _imagenet(network.name) if source == "imagenet" else _file(source)
    own = network.body.state_dict()
    linear = [name for name, m in network.body.named_modules() if isinstance(m, nn.Linear)]
    head = {n for n in own if n.rpartition(".")[0] in linear[-1:]}
    fitting = {n: given[n] for n, t in own.items() if n in given and _fits(given[n], t)}
    lacking = [n for n in own if n not in fitting and not n.endswith("num_batches_tracked")]
    if wrong := [name for name in lacking if name not in head]:
        raise InputError(
            f"the weights {source} do not fit the model {network.name!r}: {len(wrong)} tensors are "
            f"missing or have another shape or type, the first being {wrong[0]!r}. Check "
            "learner.model."
        )
    if lacking:
        _log.info("The last layer of %s does not fit, and starts afresh.", source)
    network.body.load_state_dict(own | fitting)
    try:
        network.take_encoder(given)
    except RuntimeError as error:
        raise InputError(f"the weights {source} do not fit this table. {error}") from error
    if not network.is_finite():
        raise InputError(
            f"the weights {source} hold numbers that are not finite, or too large to train on. "
            "Copy the file again, or save it from a model that has not diverged."
        )


def _fits(given: Tensor, own: Tensor) -> bool:
    """Any precision will do, but quantised weights mean nothing without their scales."""
    return given.shape == own.shape and (given.is_floating_point() or not own.is_floating_point())


def _file(path: str) -> dict[str, Tensor]:
    try:
        return safetensors.torch.load_file(path)
    except OSError as error:
        raise InputError(f"cannot read the weights {path}: {error}. Check the path.") from error
    except SafetensorError as error:
        raise InputError(
            f"{path} is not a whole safetensors file ({error}). Pickles such as .pt and .pth are "
            "never loaded: convert them with safetensors.torch.save_file."
        ) from error


def _imagenet(model: str) -> dict[str, Tensor]:
    if model not in _TORCHVISION:
        raise InputError(
            f"there are no ImageNet weights for the model {model!r}. Choose one of "
            f"{', '.join(_TORCHVISION)}, or leave learner.weights out."
        )
    from torchvision.models import get_model

    try:
        return get_model(model, weights="DEFAULT", progress=False).state_dict()
    except (OSError, RuntimeError) as error:
        raise InputError(
            f"cannot download the ImageNet weights of {model}: {error}. Set learner.weights to a "
            "safetensors file of them."
        ) from error
