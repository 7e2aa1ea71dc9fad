"""A network's training passes through `torch.compile`, and on CUDA through CUDA graphs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch._dynamo import maybe_mark_dynamic
from torch._dynamo.exc import TorchDynamoException

from ...streams.errors import InputError
from ..networks.network import Network

_REPEATABLE = ("cpu",)
"""Devices on which a resumed run must give the same bits."""


class Compiled:
    """Stands in for the network in a loss. The network itself, and so a snapshot, is unchanged."""

    def __init__(self, network: Network, batch_size: int) -> None:
        self._network = network
        # A program for any size of step is tuned for the first size that it meets, which a restart
        # changes. So these devices get one for each of the two usual sizes, and none for others.
        self._sizes = (batch_size - 1, batch_size) if network.device.type in _REPEATABLE else None
        # With small inputs a card waits for the host to launch each kernel. A graph is one launch.
        mode = "reduce-overhead" if network.device.type == "cuda" else "default"
        self._forward = torch.compile(network, mode=mode, dynamic=False if self._sizes else None)

    def __call__(self, x: Tensor) -> Tensor:
        if self._sizes is None:
            maybe_mark_dynamic(x, 0)
        elif len(x) not in self._sizes:
            return self._network(x)
        return self._forward(x)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._network, name)

    @contextmanager
    def step(self) -> Iterator[None]:
        """Around a forward and a backward pass. The last step's outputs and gradients are lost."""
        torch.compiler.cudagraph_mark_step_begin()
        try:
            yield
        except TorchDynamoException as error:
            cause = str(error).strip().partition("\n")[0].rstrip(".")
            raise InputError(
                f"learner.compile cannot compile the model {self._network.name!r}: {cause}. It "
                "needs a C++ compiler, and on a GPU Triton. Install them, or resume with "
                "learner.compile = false."
            ) from error
