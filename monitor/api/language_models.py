"""Asks a user's language model about texts, and the base that it was tuned from only once."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from ...streams.batch import Array
from ...streams.errors import InputError
from .isolation import evaluating
from .libraries import is_instance
from .models import Answer, KnownOutputs, ModelAdapter


@dataclass(frozen=True)
class Base:
    """A model of the peft library, with its adapters switched off."""

    tuned: Any


def references_of(model: Any, given: Sequence[Any]) -> list[Any]:
    """peft puts its adapters into the base that it is given, which is then no base any more."""
    if not is_instance(model, "peft", "PeftModel"):
        return list(given)
    base = model.get_base_model()
    return [Base(model) if each is base else each for each in given or [base]]


class LanguageAdapter(ModelAdapter):
    def ask(self, model: Any, rows: pa.Table, who: str, *, older: bool = False) -> Answer:
        return self.outputs(model, *self._texts(rows), who), self.classes

    def ask_references(
        self, models: Sequence[Any], rows: pa.Table, known: KnownOutputs
    ) -> list[Array]:
        """`known` then holds just these models' outputs for these rows."""
        before = known.copy()
        known.clear()
        return [self._ask_once(model, rows, before, known) for model in models]

    def _ask_once(
        self, model: Any, rows: pa.Table, before: KnownOutputs, known: KnownOutputs
    ) -> Array:
        from ...learners.networks.language import weight_sums

        texts, prompts = self._texts(rows)
        keys = [
            hashlib.sha256(repr(each).encode()).digest()
            for each in zip(prompts, texts, strict=True)
        ]
        own = before.get(name := weight_sums(_weights(model)).numpy().tobytes(), {})
        if new := [at for at, key in enumerate(keys) if key not in own]:
            texts, prompts = ([each[at] for at in new] for each in (texts, prompts))
            found = self.outputs(model, texts, prompts, "the reference")
            own = own | dict(zip((keys[at] for at in new), found, strict=True))
        known[name] = {key: own[key] for key in keys}
        return np.array([own[key] for key in keys]).reshape(len(keys), self.task.width)

    def outputs(self, model: Any, texts: list[str], prompts: list[str], who: str) -> Array:
        from ...learners.networks.language import text_outputs

        if self.asking.tokenizer is None:
            raise InputError("a language model needs its tokenizer: Monitor(..., tokenizer=...).")
        with _unwrapped(model, who) as module, evaluating(module):
            found = text_outputs(
                module, self.asking.tokenizer, texts, prompts, self.asking.batch_size
            )
        if (wrong := ~np.isfinite(found).all(axis=1)).any():
            raise InputError(
                f"{who} gave NaN or infinity for {wrong.sum():,} of {len(texts):,} texts. Check "
                "whether its training diverged."
            )
        return found

    def _texts(self, rows: pa.Table) -> tuple[list[str], list[str]]:
        """As they were handed over, with every space."""
        *prompt, text = (self.form.texts(rows, [name], "the model") for name in self.features)
        return text, prompt[0] if prompt else [""] * len(text)


def _module(model: Any, who: str) -> Any:
    module = model.tuned if isinstance(model, Base) else model
    if not is_instance(module, "torch.nn", "Module"):
        raise InputError(
            f"{who} is a {type(module).__name__}. A language model must be a torch module that "
            "gives the logits of every token, as Hugging Face's AutoModelForCausalLM does."
        )
    return module


def _weights(model: Any) -> list[Any]:
    named = _module(model, "the reference").named_parameters()
    trained = ("lora_", "modules_to_save") if isinstance(model, Base) else ()
    return [each for name, each in named if not any(mark in name for mark in trained)]


@contextmanager
def _unwrapped(model: Any, who: str) -> Iterator[Any]:
    module = _module(model, who)
    if not isinstance(model, Base):
        yield module
        return
    trains = [(each, each.requires_grad) for each in module.parameters()]
    merged = any(getattr(each, "merged", False) for each in module.modules())
    try:
        with module.disable_adapter():
            yield module
    finally:
        if merged:  # Switching them off has taken them out of the weights.
            module.merge_adapter()
        for parameter, trained in trains:
            parameter.requires_grad_(trained)
