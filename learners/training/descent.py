"""How one holder of records moves a network's weights. A federated learner has one a client."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Protocol

from ...streams.batch import Batch
from ...streams.errors import InputError
from ..allocator import keep_freed_memory
from ..interfaces import Site
from ..recipe import Recipe

if TYPE_CHECKING:
    from torch.optim import Optimizer

    from ..networks.network import Network

Epoch = Callable[[int], float | None]
"""Makes the pass with this number, from 1, and gives its mean loss if it has one to tell."""


class Descent(Protocol):
    def open(self, records: Batch, window: int, epochs: int) -> Epoch:
        """Get ready for `epochs` passes over a window. After a restart, not all are asked for."""
        ...

    def close(self, records: Batch, window: int) -> None:
        """The window's last pass is made, and its snapshot is still to be taken."""
        ...

    def facts(self) -> dict[str, Any]: ...

    def parts(self) -> dict[str, bytes]:
        """Its own state, without the network's and the optimiser's."""
        ...

    def restore(self, parts: Mapping[str, bytes]) -> None: ...


def build_descent(
    recipe: Recipe, network: "Network", optimiser: "Optimizer", key: bytes, site: Site
) -> Descent:
    if network.device.type == "cpu":
        keep_freed_memory()
    if recipe.dp.enabled and recipe.learner.compile:
        raise InputError("DP's steps cannot be compiled. Leave learner.compile out.")
    if recipe.dp.enabled:
        from ..private.descent import PrivateDescent

        return PrivateDescent(recipe, network, optimiser, key, site)
    from .plain_descent import PlainDescent

    return PlainDescent(recipe, network, optimiser, key, site)
