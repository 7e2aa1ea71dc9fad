"""Texts for a module that reads tokens and predicts a label, and signs of the wrong tokenizer."""

from typing import Any

import numpy as np

from ...streams.batch import Array
from ...streams.tasks import Task

_NO_BETTER = 0.9
"""Of the error that the same answers make when they are dealt to the records at random."""


def tokenised_batch(model: Any, tokenizer: Any, texts: list[str]) -> dict[str, Any]:
    from ...learners.networks.language import check_fit

    batch = dict(tokenizer(texts, padding=True, truncation=True, return_tensors="pt"))
    check_fit(model, tokenizer, int(batch["input_ids"].max()) if "input_ids" in batch else 0)
    return batch


def cut_texts(tokenizer: Any, texts: list[str]) -> list[str]:
    """A warning, if any were."""
    if not texts or (most := getattr(tokenizer, "model_max_length", None)) is None:
        return []
    cut = sum(len(ids) > most for ids in tokenizer(texts, verbose=False)["input_ids"])
    return [f"{cut:,} of the {len(texts):,} audited texts were cut at {most:,} tokens."] * bool(cut)


def unread_texts(task: Task, outputs: Array, y: Array) -> list[str]:
    """A doubt if the answers have nothing to do with the labels. The rows are those of members."""
    dealt = np.random.default_rng(0).permutation(len(y))
    if task.errors(outputs, y).sum() <= _NO_BETTER * task.errors(outputs[dealt], y).sum():
        return []
    return [
        "The model predicts the records that it trained on hardly better than guessing does. "
        "Check that the tokenizer is the one that it was trained with."
    ]
