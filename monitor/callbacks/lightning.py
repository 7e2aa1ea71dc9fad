"""The callback for Lightning's `Trainer`."""

from typing import Any

from lightning.pytorch import Callback

from .epoch_audit import EpochAudit


class LightningCallback(EpochAudit, Callback):
    """Give it to `Trainer(callbacks=[...])`. The module's `forward` must give class scores."""

    def on_train_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        trainer.should_stop |= self._audit(pl_module)
