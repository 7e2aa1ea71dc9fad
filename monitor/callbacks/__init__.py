"""Audits after each epoch of Hugging Face's and Lightning's trainers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .hugging_face import TrainerCallback
    from .lightning import LightningCallback

__all__ = ["LightningCallback", "TrainerCallback"]

# Each needs its own library, and a user has only one of them.
_MODULES = {"LightningCallback": ".lightning", "TrainerCallback": ".hugging_face"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)
