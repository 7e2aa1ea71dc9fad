"""The callback for Hugging Face's `Trainer`."""

from typing import Any

import transformers

from .epoch_audit import EpochAudit


class TrainerCallback(EpochAudit, transformers.TrainerCallback):
    """Give it to `Trainer(callbacks=[...])`."""

    def on_epoch_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        control.should_training_stop |= self._audit(kwargs["model"])
