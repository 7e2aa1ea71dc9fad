"""Records and how they travel."""

from .batch import Batch
from .errors import InputError, RunError

__all__ = ["Batch", "InputError", "RunError"]
