"""Records and how they travel."""

from .batch import Batch, Rejected
from .dataset import Dataset, DataSettings, Schema
from .errors import InputError, RunError

__all__ = ["Batch", "DataSettings", "Dataset", "InputError", "Rejected", "RunError", "Schema"]
