"""Whole training steps as CUDA graphs. With small inputs a card waits for each kernel's launch."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import torch
from torch import Tensor
from torch.optim import Optimizer

from ...streams.errors import InputError
from ..objectives import Minibatch

Step = Callable[[Minibatch], Tensor]
"""Forward, backward and the optimiser's update. It gives the loss, detached."""
_WARM_UP = 3
"""Eager steps of each size, in which the optimiser makes its moments and cuDNN its choices."""


class CapturedSteps:
    """For one epoch, whose steps differ only in `x` and `y`. Every batch is trained on once.

    A graph holds addresses, and between epochs a restore or a client's turn replaces the moments.
    """

    def __init__(self, step: Step, optimiser: Optimizer, device: torch.device) -> None:
        self._step, self._optimiser, self._device = step, optimiser, device
        self._stream = torch.cuda.Stream(device)
        self._seen = Counter[int]()
        self._graphs: dict[int, tuple[torch.cuda.CUDAGraph, Minibatch, Tensor]] = {}

    def __call__(self, batch: Minibatch) -> Tensor:
        """The loss is good until the next call."""
        size = len(batch.x)
        self._seen[size] += 1
        with torch.cuda.device(self._device):
            if self._seen[size] <= _WARM_UP:
                return self._eager(batch)
            if size not in self._graphs:
                self._graphs[size] = self._capture(batch)
            graph, inputs, loss = self._graphs[size]
            inputs.x.copy_(batch.x)
            inputs.y.copy_(batch.y)
            graph.replay()
        return loss

    def _eager(self, batch: Minibatch) -> Tensor:
        """On the stream that will be captured, which the default one cannot be."""
        usual = torch.cuda.current_stream()
        self._stream.wait_stream(usual)
        with torch.cuda.stream(self._stream):
            loss = self._step(batch)
        usual.wait_stream(self._stream)
        return loss

    def _capture(self, batch: Minibatch) -> tuple[torch.cuda.CUDAGraph, Minibatch, Tensor]:
        """This records the step without taking it."""
        graph, inputs = torch.cuda.CUDAGraph(), replace(batch, x=batch.x.clone(), y=batch.y.clone())
        try:
            with self._capturable(), torch.cuda.graph(graph, stream=self._stream):
                loss = self._step(inputs)
        except RuntimeError as error:
            cause = str(error).strip().partition("\n")[0].rstrip(".")
            raise InputError(
                f"learner.cuda_graph cannot capture this model's step: {cause}. The step must not "
                "read values from the card. Resume with learner.cuda_graph = false."
            ) from error
        return graph, inputs, loss

    @contextmanager
    def _capturable(self) -> Iterator[None]:
        """A fused Adam counts its steps on the card anyway, but refuses capture without this."""
        for group in self._optimiser.param_groups:
            group["capturable"] = True
        try:
            yield
        finally:
            for group in self._optimiser.param_groups:
                group["capturable"] = False
