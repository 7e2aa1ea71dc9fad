"""The next token of a text. The text is its own target, and `y` is the band of its length.

A pool's logits would not fit in memory, so the outputs are a few numbers for each record.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from ..batch import Array
from .task import Task

if TYPE_CHECKING:
    from torch import Tensor

SIGNALS = ("tokens", "zlib", "min_k", "min_k_plus")
"""How many tokens are scored, the text's compressed size, and two scores of the least likely."""
OUTPUTS = ("loss", "right", "guessing", "cut", *SIGNALS)
"""The mean loss of a record's tokens, the share of them that are predicted, the loss of an even
guess, and whether the text was cut into parts."""
_LOSS, _RIGHT, _GUESSING, _CUT, _SIGNALS = range(5)
_NO_BETTER = 0.75
"""Of the loss of an even guess."""


class CausalLm(Task):
    target = "text"
    attacks = ("zlib", "min_k", "min_k_plus")
    calibrated = ("loss_difference",)
    utility = ("accuracy", "log_loss", "perplexity")

    @property
    def width(self) -> int:
        return len(OUTPUTS)

    def losses(self, outputs: Array, y: Array) -> Array:
        return outputs[:, _LOSS].astype(np.float64)

    def errors(self, outputs: Array, y: Array) -> Array:
        return 1 - outputs[:, _RIGHT].astype(np.float64)

    def training_losses(self, outputs: "Tensor", targets: "Tensor") -> "Tensor":
        return outputs[:, _LOSS]

    def utilities(self, outputs: Array, y: Array) -> dict[str, float]:
        loss = np.average(self.losses(outputs, y), weights=self.signals(outputs, y)["tokens"])
        return {"log_loss": float(loss), "perplexity": float(np.exp(min(loss, 700)))}

    def signals(self, outputs: Array, y: Array) -> Mapping[str, Array]:
        return dict(zip(SIGNALS, outputs.T[_SIGNALS:].astype(np.float64), strict=True))

    def doubts(self, outputs: Array, y: Array) -> list[str]:
        if not len(y) or outputs[:, _LOSS].mean() < _NO_BETTER * outputs[:, _GUESSING].mean():
            return []
        return [
            "The model predicts the texts that it trained on hardly better than guessing does. "
            "Check that the tokenizer is the one that it was trained with."
        ]

    def warnings(self, outputs: Array) -> list[str]:
        if not (cut := int(outputs[:, _CUT].sum())):
            return []
        return [
            f"{cut:,} of the {len(outputs):,} audited texts have more tokens than the model takes, "
            "and were cut into parts, each of which was scored without the ones before."
        ]
