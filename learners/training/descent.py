"""The descent that a recipe calls for: plain, or DP-SGD."""

from torch.optim import Optimizer

from ...streams.errors import InputError
from ..allocator import keep_freed_memory
from ..interfaces import Descent, LearnerContext
from ..networks.network import Network
from ..recipe import Recipe
from .plain_descent import PlainDescent


def build_descent(
    recipe: Recipe, network: Network, optimiser: Optimizer, key: bytes, context: LearnerContext
) -> Descent:
    if network.device.type == "cpu":
        keep_freed_memory()
    if recipe.dp.enabled and recipe.learner.compile:
        raise InputError("DP's steps cannot be compiled. Leave learner.compile out.")
    if recipe.dp.enabled and recipe.learner.cuda_graph:
        raise InputError("DP's steps differ in size. Leave learner.cuda_graph out.")
    if recipe.dp.enabled:
        from ..private.descent import PrivateDescent

        return PrivateDescent(recipe, network, optimiser, key, context)
    return PlainDescent(recipe, network, optimiser, key, context)
