"""The device and the precision that `auto` stands for."""

import torch

from ..streams.errors import InputError


def choose_device(name: str) -> torch.device:
    gpus, mps = torch.cuda.device_count(), torch.backends.mps.is_available()
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "mps" if mps else "cpu")
    device = torch.device(name)
    if not {"cpu": True, "mps": mps, "cuda": (device.index or 0) < gpus}[device.type]:
        raise InputError(f"this machine has no device {name}. Set the device to auto.")
    return device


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
