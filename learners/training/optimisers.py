"""The optimiser that the settings call for, and its moments as tensors."""

from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

if TYPE_CHECKING:
    from ..settings import LearnerSettings


def build_optimiser(settings: "LearnerSettings", network: nn.Module) -> Optimizer:
    parameters = list(network.parameters())
    rate, decay = settings.learning_rate, settings.weight_decay
    if settings.optimiser == "adam":
        return torch.optim.Adam(parameters, rate, weight_decay=decay, fused=True)
    nesterov = settings.optimiser == "nesterov"
    optimiser = torch.optim.SGD(
        parameters, rate, momentum=0.9, weight_decay=decay, nesterov=nesterov, fused=True
    )
    optimiser.register_step_pre_hook(_start_at_rest)
    return optimiser


def _start_at_rest(optimiser: Optimizer, *_: object) -> None:
    """Fused SGD leaves its momentum uninitialised if float16's scaler skips the first step."""
    for group in optimiser.param_groups:
        for parameter in group["params"]:
            if parameter.grad is not None and "momentum_buffer" not in optimiser.state[parameter]:
                optimiser.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)


def moments_of(optimiser: Optimizer) -> dict[str, Tensor]:
    return {
        f"{index}.{name}": tensor
        for index, moments in optimiser.state_dict()["state"].items()
        for name, tensor in moments.items()
    }


def restore_moments(optimiser: Optimizer, stored: Mapping[str, Tensor]) -> None:
    parameters = [each for group in optimiser.param_groups for each in group["params"]]
    state: dict[int, dict[str, Tensor]] = defaultdict(dict)
    for key, tensor in stored.items():
        index, name = key.split(".")
        # A fused optimiser walks raw memory, so its moments must be laid out as the weights.
        like = parameters[int(index)]
        same = tensor.shape == like.shape
        state[int(index)][name] = torch.empty_like(like).copy_(tensor) if same else tensor
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
