"""Runs a user's code so that their training goes on as if it had not been run."""

import random
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np


@contextmanager
def random_state_kept() -> Iterator[None]:
    """Python's, numpy's and, if it is loaded, torch's on every device in use."""
    with ExitStack() as undo:
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state(legacy=False))
        if (torch := sys.modules.get("torch")) is not None:
            undo.callback(torch.set_rng_state, torch.get_rng_state())
            if torch.cuda.is_initialized():
                undo.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
            if torch.backends.mps.is_available():
                undo.callback(torch.mps.set_rng_state, torch.mps.get_rng_state())
        yield


@contextmanager
def evaluating(model: Any) -> Iterator[None]:
    """Without gradients, and with the model's torch modules in evaluation mode.

    A function may call modules that cannot be seen from outside. They are caught as they run.
    """
    if (torch := sys.modules.get("torch")) is None:
        yield
        return
    with ExitStack() as undo, torch.no_grad():
        met, thread = set(), threading.get_ident()

        def meet(root: Any, *_: object) -> None:
            if id(root) in met or threading.get_ident() != thread:
                return
            for module in root.modules():
                if id(module) not in met:
                    met.add(id(module))
                    undo.enter_context(_frozen(module))

        if isinstance(owner := getattr(model, "__self__", model), torch.nn.Module):
            meet(owner)
        else:
            undo.enter_context(torch.nn.modules.module.register_module_forward_pre_hook(meet))
        yield


@contextmanager
def _frozen(module: Any) -> Iterator[None]:
    # Not eval() and train(): some modules merge weights there, and train() sets every child alike.
    training, module.training = module.training, False
    lazy = sys.modules["torch"].nn.parameter.is_lazy
    buffers = [(n, b, b.clone()) for n, b in module.named_buffers(recurse=False) if not lazy(b)]
    try:
        yield
    finally:
        module.training = training
        for name, buffer, saved in buffers:
            if getattr(module, name) is not buffer:
                setattr(module, name, buffer)
            # Writing to a buffer that a pending backward pass needs would make that pass fail.
            if not buffer.is_sparse and not buffer.equal(saved):
                buffer.resize_as_(saved).copy_(saved)
