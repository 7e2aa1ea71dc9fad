"""Records and how they travel."""

from .batch import Batch
from .dataset import Dataset, DataSettings, Schema
from .dead_letters import Rejected
from .errors import InputError, RunError

__all__ = ["Batch", "DataSettings", "Dataset", "InputError", "Rejected", "RunError", "Schema"]
