"""The device and the precision that `auto` stands for, and tensors on their way to it."""

import logging
import re
from functools import cache

import torch
from torch import Tensor

from ...streams.errors import InputError

_SHARE = 0.25
"""Of a card's spare memory, for one window. The rest is for activations and other processes."""


def choose_device(name: str) -> torch.device:
    gpus, mps = torch.cuda.device_count(), torch.backends.mps.is_available()
    if name == "auto":
        if gpus and (obstacle := _obstacle(0)):
            _warn_once(f"The GPU is not used: {obstacle}.")
            gpus = 0
        return torch.device("cuda" if gpus else "mps" if mps else "cpu")
    device = torch.device(name)
    if not {"cpu": True, "mps": mps, "cuda": (device.index or 0) < gpus}[device.type]:
        raise InputError(f"this machine has no device {name}. Set the device to auto.")
    if device.type == "cuda" and (obstacle := _obstacle(device.index or 0)):
        raise InputError(f"the device {name} cannot be used: {obstacle}, or set the device to cpu.")
    return device


def _obstacle(index: int) -> str | None:
    """Cards are counted without CUDA, so one that is there may still be of no use."""
    if not torch.cuda.is_available():
        return (
            f"CUDA {torch.version.cuda} does not start, most often for a driver that is too old. "
            "Update the driver, or install a torch for an older CUDA"
        )
    major, minor = torch.cuda.get_device_capability(index)
    built = [int(n) for n in re.findall(r"(?:sm|compute)_(\d+)", str(torch.cuda.get_arch_list()))]
    if built and 10 * major + minor < min(built):
        return (
            f"its compute capability is {major}.{minor}, and this torch needs {min(built) / 10}. "
            "Install a torch for an older CUDA"
        )
    return None


_warn_once = cache(logging.getLogger(__name__).warning)


def choose_precision(name: str, device: torch.device) -> torch.dtype:
    if name != "auto":
        return getattr(torch, name)
    if device.type == "cuda":
        generation, _ = torch.cuda.get_device_capability(device)
        if generation >= 8:
            return torch.bfloat16
        return torch.float16 if generation == 7 else torch.float32
    # Without these instructions bfloat16 is emulated, and slower than float32.
    native = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16")
    return torch.bfloat16 if native else torch.float32


def has_room(size: int, device: torch.device) -> bool:
    """For `size` bytes to stay there. The CPU and MPS use the host's own memory."""
    if device.type != "cuda":
        return True
    free, _ = torch.cuda.mem_get_info(device)
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return size <= _SHARE * (free + cached)


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """A CUDA copy waits for nothing, so it runs while the card is busy with earlier steps."""
    if device.type != "cuda" or tensor.is_cuda:
        return tensor.to(device)
    computing, copying = torch.cuda.current_stream(device), _copy_stream(device)
    with torch.cuda.stream(copying):
        # Torch holds the pinned buffer back from reuse until the copy is done.
        sent = tensor.pin_memory().to(device, non_blocking=True)
    computing.wait_stream(copying)
    # Its memory belongs to the copying stream, whose next copy could overwrite it too soon.
    sent.record_stream(computing)
    return sent


@cache
def _copy_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)
