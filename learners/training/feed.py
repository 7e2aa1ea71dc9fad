"""A training set, on the device if it fits, from which each step takes its records."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from ...streams.batch import Array
from ..networks.device import has_room, send
from .augment import augment, training_copies
from .training_set import TrainingSet

if TYPE_CHECKING:
    from ..settings import LearnerSettings


class Feed:
    """Records cross to the device as they travel, images as uint8: all at once, or step by step."""

    def __init__(
        self, records: TrainingSet, settings: "LearnerSettings", device: torch.device
    ) -> None:
        self.records, self._device = records, torch.device(device)
        columns = {"x": training_copies(records.x, settings), "y": records.y}
        if settings.augment_once and settings.objective == "hybrid":
            columns["originals"] = records.x
        if records.domain is not None:
            columns["domain"] = records.domain
        self._columns = _placed(columns, self._device)
        self._augment = "none" if settings.augment_once else settings.augment

    @property
    def inputs(self) -> Tensor:
        return self._columns["x"]

    @property
    def home(self) -> torch.device:
        """Where the records are kept, and where the places of those to take must be."""
        return self.inputs.device

    def take(self, places: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        """Inputs, augmented if they are to be, labels and domains."""
        # Batch normalisation refuses a single record.
        places = places if len(places) > 1 else places.repeat(2)
        x = augment(self._rows("x", places), self._augment)
        domains = self._rows("domain", places) if "domain" in self._columns else None
        return x, self._rows("y", places), domains

    def originals(self, places: Tensor) -> Tensor:
        return self._rows("originals" if "originals" in self._columns else "x", places)

    def send(self, tensor: Tensor) -> Tensor:
        """From `home` to the device."""
        return send(tensor, self._device)

    def _rows(self, column: str, places: Tensor) -> Tensor:
        return self.send(self._columns[column].index_select(0, places))


def _placed(columns: dict[str, Array], device: torch.device) -> dict[str, Tensor]:
    hosted = {
        name: torch.from_numpy(np.require(c, None, ["C", "W"])) for name, c in columns.items()
    }
    if not has_room(sum(column.nbytes for column in hosted.values()), device):
        return hosted
    try:
        # Not pinned: torch would keep a locked buffer of the window's size, for one copy a window.
        return {name: column.to(device) for name, column in hosted.items()}
    except torch.OutOfMemoryError:  # another process took the room
        return hosted
