"""A user's own model, tried on made-up records before it sees a private one."""

import copy
import logging
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, pad

from ...streams.errors import InputError
from ..networks.network import Network
from .clipping import Entangled, add_alone, add_together, trained_layers
from .layers import is_known

_log = logging.getLogger(__name__)
_UNITS, _SIZE = 3, 2
_CLIP = 1e-4
"""Small, so that every unit is clipped, and a wrong norm shows."""
_TOLERANCE = 2e-3


def clips_together(network: Network) -> bool:
    """Whether many units can share a pass. Refuses a model that learns past its gradients."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        body = copy.deepcopy(network.body).cpu().train()
        x = torch.randn(_UNITS, _SIZE, *network.shape)
        y = torch.randint(network.classes, (_UNITS, _SIZE))
        _refuse_statistics(network.name, body, x.flatten(0, 1))
        try:
            _compare(body, x, y)
        except (Entangled, RuntimeError) as reason:
            _log.warning(
                "Under DP the model %s takes one unit at a time, which is slow: %s.",
                *(network.name, reason),
            )
            return False
    return True


def _refuse_statistics(name: str, body: nn.Module, x: Tensor) -> None:
    before = copy.deepcopy(body.state_dict() | dict(body.named_buffers()))
    body(x)
    for key, tensor in (body.state_dict() | dict(body.named_buffers())).items():
        if key not in before or not torch.equal(tensor, before[key]):
            raise InputError(
                f"the model {name!r} updates {key!r} from the records that it sees, without noise, "
                "which would void the DP guarantee. Use a layer without running statistics, such "
                "as GroupNorm or LayerNorm."
            )


def _compare(body: nn.Module, x: Tensor, y: Tensor) -> None:
    layers = trained_layers(body)
    if unknown := [layer for layer in layers if not is_known(layer)]:
        raise Entangled(f"no rule gives each record's gradient of {type(unknown[0]).__name__}")
    parameters: list[Tensor] = [
        p for layer in layers for p in layer.parameters(False) if p.requires_grad
    ]
    if len(set(parameters)) < len(parameters):
        raise Entangled("two layers share their weights")
    for module in body.modules():
        kind = type(module)
        dropping = "Dropout" in kind.__name__ or kind.__name__ == "StochasticDepth"
        if dropping and kind.__module__.startswith(("torch.", "torchvision.")):
            module.eval()
    for parameter in parameters:
        # A layer that starts at zero would hide all that comes before it.
        parameter.data += 0.01 * torch.randn_like(parameter)

    def losses(units: slice) -> Tensor:
        # One more logit, or the loss of a regression's only output would be constant.
        logits = pad(body(x[units].flatten(0, 1)), (0, 1))
        each = cross_entropy(logits, y[units].flatten(), reduction="none")
        return each.view(-1, _SIZE).mean(dim=1)

    fast, slow = ({p: torch.zeros_like(p) for p in parameters} for _ in range(2))
    add_together(layers, partial(losses, slice(None)), _CLIP, fast)
    for unit in range(_UNITS):
        add_alone(partial(losses, slice(unit, unit + 1)), _CLIP, slow)
    if not nn.utils.get_total_norm([fast[p] - slow[p] for p in parameters]) < _TOLERANCE * _CLIP:
        raise Entangled("a record's gradient depends on the others in its step, or on chance")
