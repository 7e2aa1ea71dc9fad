"""A pretrained Hugging Face model as a network that reads texts. No remote code is run."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from ...streams.errors import InputError
from ...streams.tasks import task_of
from ...streams.texts import from_rows
from .language import text_losses, text_outputs, tokenised, weight_sums

if TYPE_CHECKING:
    from ...streams.dataset import Schema

_MOST_TOKENS = 512
"""Of an encoder's input, whose memory grows with the square."""


class Pretrained(nn.Module):
    """With LoRA its state is only what trains, and sums by which the rest is known again."""

    def __init__(self, name: str, schema: "Schema", lora: int | None) -> None:
        super().__init__()
        task = task_of(schema)
        self._width, self._generates = task.width, task.target == "text"
        with _naming_faults(name):
            self.tokenizer, self.model, fresh = _load(name, None if self._generates else task.width)
            if lora:
                _add_lora(self.model, lora, fresh)
        named = self.named_parameters(remove_duplicate=False)
        self._frozen = {name: each for name, each in named if not each.requires_grad}
        if self._frozen:
            self.register_buffer("base", weight_sums(list(self._frozen.values())))
            self.register_state_dict_post_hook(_without_base)
            self.register_load_state_dict_pre_hook(_with_base)

    def forward(self, x: Tensor) -> Tensor:
        texts, prompts = from_rows(x.cpu().numpy())
        if not self._generates:
            most = min(self.tokenizer.model_max_length, _MOST_TOKENS)
            options = {"padding": True, "truncation": True, "max_length": most}
            tokens = self.tokenizer(texts, return_tensors="pt", **options)
            return self.model(**tokens.to(x.device)).logits
        if self.training:
            losses = text_losses(self.model, tokenised(self.model, self.tokenizer, texts, prompts))
            return pad(losses[:, None], (0, self._width - 1))
        return torch.tensor(text_outputs(self.model, self.tokenizer, texts, prompts)).float()


def _load(name: str, outputs: int | None) -> tuple[Any, Any, list[Tensor]]:
    """Without `outputs`, a language model. Also gives the weights that must train: the new ones."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    kind: Any = transformers.AutoModelForCausalLM
    options = {"trust_remote_code": False, "use_safetensors": True, "dtype": torch.float32}
    if outputs is not None:
        kind = transformers.AutoModelForSequenceClassification
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        options |= {"num_labels": outputs, "pad_token_id": tokenizer.pad_token_id}
        options |= {"ignore_mismatched_sizes": True}
    model, report = kind.from_pretrained(name, output_loading_info=True, **options)
    own = type(model).__name__
    if outputs is None and own not in (model.config.architectures or [own]):
        raise ValueError("it was not trained to predict the next token")
    backbone = set(model.base_model.parameters())
    fresh = [
        each
        for key, each in model.named_parameters()
        if key in report["missing_keys"] or (outputs is not None and each not in backbone)
    ]
    return tokenizer, model, fresh


def _add_lora(model: Any, rank: int, fresh: list[Tensor]) -> None:
    import peft

    transposed = any(type(each).__name__ == "Conv1D" for each in model.modules())
    config = peft.LoraConfig(
        r=rank, lora_alpha=2 * rank, target_modules="all-linear", fan_in_fan_out=transposed
    )
    peft.inject_adapter_in_model(config, model.requires_grad_(False).base_model)
    for each in fresh:
        each.requires_grad_()


@contextmanager
def _naming_faults(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise InputError(
            f"cannot load the model {name!r}: {' '.join(str(error).split())[:500].rstrip('.')}. "
            "Name a model of the Hugging Face Hub, or a folder, that has a tokenizer and "
            "safetensors weights and needs no code of its own."
        ) from error


def _without_base(module: Pretrained, state: dict[str, Tensor], prefix: str, _: object) -> None:
    for name in module._frozen:
        del state[prefix + name]


def _with_base(module: Pretrained, state: dict[str, Tensor], prefix: str, *_: object) -> None:
    own, stored = module.get_buffer("base").cpu(), state.get(f"{prefix}base", torch.empty(0)).cpu()
    if stored.shape != own.shape or not torch.allclose(stored, own, rtol=1e-3, atol=1e-2):
        raise RuntimeError("They are adapters for other pretrained weights than it has now.")
    state.update({prefix + name: each for name, each in module._frozen.items()})
