"""A network in which no record of a step affects another, and no tensor is overwritten."""

from torch import nn
from torch.nn.modules.batchnorm import _BatchNorm

from ...streams.errors import InputError

_MOST_GROUPS = 32
_LEAST_CHANNELS = 4
"""Of a group. With fewer, a feature map of one pixel is normalised to a constant or a sign."""


def convert(module: nn.Module) -> nn.Module:
    """Changes `module` itself. Weights keep their names, so that pretrained ones still load.

    >>> convert(nn.Sequential(nn.BatchNorm2d(256), nn.ReLU(inplace=True)))[0].num_groups
    32
    """
    if isinstance(module, _BatchNorm):
        return _group_norm(module)
    # Not `named_children`, which passes over a layer's second use.
    for name, child in list(module._modules.items()):
        if child is not None:
            setattr(module, name, convert(child))
    if getattr(module, "inplace", None) is True:
        vars(module)["inplace"] = False
    if type(module).__module__.startswith("torchvision."):
        from .dp_blocks import OUT_OF_PLACE

        module.__class__ = OUT_OF_PLACE.get(type(module), type(module))
    return module


def _group_norm(old: _BatchNorm) -> nn.GroupNorm:
    channels = old.num_features
    if not channels:
        raise InputError(
            f"the model has a {type(old).__name__}, whose size is not known until it runs, so it "
            "cannot become a group normalisation. Give the layer its size."
        )
    # A table's features have no positions to average over.
    most = 1 if isinstance(old, nn.BatchNorm1d) else min(_MOST_GROUPS, channels // _LEAST_CHANNELS)
    groups = max(count for count in range(1, max(1, most) + 1) if channels % count == 0)
    new = nn.GroupNorm(groups, channels, old.eps, old.affine)
    if old.affine:
        new.weight, new.bias = old.weight, old.bias
    return new
