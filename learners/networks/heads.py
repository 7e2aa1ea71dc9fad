"""The part of a model that turns its penultimate features into class scores."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout

_SLOTS = 1024
"""Scalars for domains that are not known beforehand. Two may happen to share one."""


class DeepHead(nn.Sequential):
    """Several linear layers that count as one head."""


def find_head(body: nn.Module, example: Tensor, classes: int) -> tuple[str, int] | None:
    """The name of the linear layer that runs last, and its inputs' width, if it scores classes.

    A trial run tells, since a module may define its layers in any order.
    """
    calls: list[tuple[str, torch.Size, torch.Size]] = []

    def note(name: str, _: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        calls.append((name, inputs[0].shape if inputs else torch.Size(), output.shape))

    hooks = [
        module.register_forward_hook(partial(note, name))
        for name, module in body.named_modules()
        if isinstance(module, nn.Linear | DeepHead)
    ]
    modes = {module: module.training for module in body.modules()}
    try:
        with torch.no_grad():
            body.eval()(example)
    finally:
        for hook in hooks:
            hook.remove()
        for module, mode in modes.items():
            module.training = mode
    if not calls:
        return None
    name, taken, given = calls[-1]
    return (name, taken[1]) if len(taken) == 2 and given == (len(example), classes) else None


def add_dropout(head: nn.Module, share: float) -> None:
    # A hook, not a layer, so that the weights keep their names.
    head.register_forward_pre_hook(partial(_drop, share))


def _drop(share: float, head: nn.Module, inputs: tuple[Any, ...]) -> Tensor:
    return dropout(inputs[0], share, head.training)


class CommonHead(nn.Linear):
    """Scores with the common head alone. It holds the rest so that all is stored and averaged."""

    def __init__(self, width: int, classes: int, domains: int) -> None:
        super().__init__(width, classes)
        self.specific_weight = nn.Parameter(torch.empty(classes, width))
        self.specific_bias = nn.Parameter(torch.empty(classes))
        self.specific_shares = nn.Parameter(torch.empty(domains or _SLOTS))
        for parameter in self.parameters():
            nn.init.normal_(parameter, std=0.1)
        self.common_share = nn.Parameter(torch.tensor([0.1]))
