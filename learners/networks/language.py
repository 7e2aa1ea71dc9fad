"""Texts scored by a causal language model, each alone and a few at a time."""

import inspect
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from operator import eq
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from ...streams.batch import Array
from ...streams.errors import InputError
from ...streams.tasks.causal_lm import OUTPUTS

_UNSCORED = -100
"""Hugging Face's label of a token that is read and not predicted."""
_LOWEST = 0.2
"""The K of Min-K%."""
_CONTEXT = 4
"""One in so many of a part's tokens is read again, and not scored."""
_TOKENS_A_PASS = 512
_TOKENISED_AT_ONCE = 1024
_VALUES_AT_ONCE = {"cpu": 1 << 17}
"""Of the logits: what the processor's cache holds. Any other device takes a record's whole."""
_SPARE_ROWS = 0.1
"""By how much a tokenizer's size may differ from the model's, for padding or added tokens."""

Tokenizer = Callable[[list[str]], Any]


@dataclass(frozen=True)
class Tokens:
    """A text, or a part of one that is longer than the model takes."""

    row: int
    ids: Sequence[int]
    labels: Sequence[int]


def tokenised(
    model: nn.Module, tokenizer: Tokenizer, texts: Sequence[str], prompts: Sequence[str]
) -> list[Tokens]:
    """A prompt is read and not scored, like any token that the tokenizer itself labels -100."""
    encoded = _encoded(tokenizer, [p + text for p, text in zip(prompts, texts, strict=True)])
    starts = _encoded(tokenizer, list(prompts))["input_ids"] if any(prompts) else [[]] * len(texts)
    limit, found = _longest(model, tokenizer), []
    for row, (ids, prompt) in enumerate(zip(encoded["input_ids"], starts, strict=True)):
        labels = list(encoded["labels"][row] if "labels" in encoded else ids)
        read = sum(takewhile(bool, map(eq, ids[:-1], prompt)))
        labels[:read] = [_UNSCORED] * read
        if len(ids) == 1:  # Nothing would predict its only token.
            ids, labels = [getattr(tokenizer, "eos_token_id", None) or 0, *ids], [0, *labels]
        scored = [at for at, label in enumerate(labels) if at and label != _UNSCORED]
        if not scored:
            raise InputError(f"the tokenizer leaves no token to score of {texts[row][:40]!r}.")
        end = 0
        for first in scored:
            if first >= end:  # Each part begins with some of what comes before it.
                start = max(0, min(len(ids) - limit, first - max(1, limit // _CONTEXT)))
                end, unscored = start + limit, [_UNSCORED] * (first - start)
                found.append(Tokens(row, ids[start:end], unscored + labels[first:end]))
    check_fit(model, tokenizer, max((max(each.ids) for each in found), default=0))
    return found


def text_losses(model: nn.Module, parts: Sequence[Tokens]) -> Tensor:
    """Each text's mean loss, to train on."""
    logits = _logits(model, parts)[:, :-1]
    labels = _padded([each.labels for each in parts], _UNSCORED, logits.device)[:, 1:]
    each = cross_entropy(logits.flatten(0, 1).float(), labels.flatten(), reduction="none")
    sums = torch.stack([each.view_as(labels).sum(dim=1), (labels != _UNSCORED).sum(dim=1)])
    rows = torch.tensor([part.row for part in parts], device=logits.device)
    total, count = sums.new_zeros(2, parts[-1].row + 1).index_add(1, rows, sums)
    return total / count


@torch.no_grad()
def text_outputs(
    model: nn.Module,
    tokenizer: Tokenizer,
    texts: Sequence[str],
    prompts: Sequence[str],
    batch_size: int | None = None,
) -> Array:
    """The `OUTPUTS` of the task `causal_lm`. No logits outlive their pass."""
    outputs = np.empty((len(texts), len(OUTPUTS)))
    for start in range(0, len(texts), _TOKENISED_AT_ONCE):
        some = slice(start, start + _TOKENISED_AT_ONCE)
        parts, width = tokenised(model, tokenizer, texts[some], prompts[some]), 0
        sums: dict[int, list[Array]] = defaultdict(list)
        for places in passes([len(each.ids) for each in parts], batch_size):
            for at, own in zip(places, _logits(model, [parts[at] for at in places]), strict=True):
                sums[start + parts[at].row].append(_scored(own, parts[at]))
                width = own.shape[1]
        for row, found in sums.items():
            outputs[row] = _summary(found, texts[row], width)
    return outputs


def passes(lengths: Sequence[int], batch_size: int | None) -> Iterator[Array]:
    """Rows of similar lengths together, so that little is spent on padding.

    >>> [each.tolist() for each in passes([10, 400, 200, 20], None)]
    [[1], [2, 3], [0]]
    """
    order = np.argsort(-np.array(lengths), kind="stable")
    while len(order):
        count = batch_size or max(1, _TOKENS_A_PASS // lengths[order[0]])
        yield order[:count]
        order = order[count:]


def weight_sums(tensors: Sequence[Tensor]) -> Tensor:
    """Tells one set of weights from another, without a copy of them leaving their device."""
    return torch.stack([each.detach().sum(dtype=torch.float32).cpu() for each in tensors])


def _encoded(tokenizer: Tokenizer, texts: list[str]) -> Any:
    quiet: Any = {"verbose": False} if hasattr(tokenizer, "model_max_length") else {}
    encoded = tokenizer(texts, **quiet)
    if not hasattr(encoded, "keys") or len(encoded.get("input_ids", ())) != len(texts):
        raise InputError(
            'the tokenizer must take a list of texts, and give a dictionary whose "input_ids" has '
            "a list of tokens for each."
        )
    found = {key: encoded[key] for key in ("input_ids", "labels") if key in encoded}
    masks = encoded.get("attention_mask", [np.ones(len(ids)) for ids in found["input_ids"]])
    return {
        key: [
            np.asarray(row)[np.asarray(m, bool)].tolist()
            for row, m in zip(rows, masks, strict=True)
        ]
        for key, rows in found.items()
    }


def _longest(model: nn.Module, tokenizer: Tokenizer) -> int:
    """The model may be wrapped in others."""
    configs = [getattr(each, "config", None) for each in model.modules()]
    names = "max_position_embeddings", "block_size"
    own = next(filter(None, (getattr(c, name, None) for c in configs for name in names)), 1 << 30)
    return min(own, getattr(tokenizer, "model_max_length", 1 << 30))


def check_fit(model: nn.Module, tokenizer: Any, highest: int) -> None:
    """`highest` is the highest token that it gave."""
    inner: Any = next((m for m in model.modules() if hasattr(m, "get_input_embeddings")), None)
    if inner is None:
        return
    known = inner.get_input_embeddings().num_embeddings
    size = len(tokenizer) if hasattr(tokenizer, "__len__") else None
    if highest >= known or abs((size or known) - known) > _SPARE_ROWS * known:
        raise InputError(
            f"the tokenizer does not fit the model: it has {size or f'at least {highest + 1}'} "
            f"tokens, and the model has {known}. Give the one that the model was trained with."
        )


def _padded(rows: Sequence[Sequence[int]], value: int, device: torch.device) -> Tensor:
    return pad_sequence([torch.tensor(row) for row in rows], True, value).to(device)


def _logits(model: nn.Module, rows: Sequence[Tokens]) -> Tensor:
    device = next(model.parameters()).device
    ids = _padded([each.ids for each in rows], 0, device)
    given: dict[str, Any] = {"input_ids": ids}
    given["attention_mask"] = _padded([[1] * len(each.ids) for each in rows], 0, device)
    named = inspect.signature(model.forward).parameters
    if "input_ids" in named or all(
        p.kind in (p.VAR_KEYWORD, p.VAR_POSITIONAL) for p in named.values()
    ):
        takes_any = any(each.kind is each.VAR_KEYWORD for each in named.values())
        given = {key: value for key, value in given.items() if takes_any or key in named}
        answer = model(**given, **{"use_cache": False} if "use_cache" in named else {})
    else:  # No token of a causal model sees the padding after it.
        answer = model(ids)
    logits = answer[0] if isinstance(answer, tuple) else getattr(answer, "logits", answer)
    shape = tuple(getattr(logits, "shape", ()))
    if len(shape) != 3 or shape[0] != len(ids) or shape[1] < ids.shape[1]:
        raise InputError(
            f"the model gave outputs of shape {shape} for tokens of shape {tuple(ids.shape)}. A "
            "language model must give logits of shape (texts, tokens, vocabulary)."
        )
    return logits[:, -ids.shape[1] :]  # Prompt tuning puts tokens of its own first.


def _scored(logits: Tensor, part: Tokens) -> Array:
    """The `_token_sums` of its scored tokens."""
    labels = np.array(part.labels[1:])
    scored = np.flatnonzero(labels != _UNSCORED)
    span = slice(scored[0], scored[-1] + 1)
    step = max(1, _VALUES_AT_ONCE.get(logits.device.type, 1 << 26) // logits.shape[1])
    targets = torch.tensor(labels[span].clip(0), device=logits.device)[:, None]
    sums = list(map(_token_sums, logits[span].split(step), targets.split(step)))
    return torch.cat(sums, 1).cpu().double().numpy()[:, scored - scored[0]]


def _summary(parts: Sequence[Array], text: str, width: int) -> list[float]:
    own, total, first, second = np.hstack(parts)
    log_p, mean = own - np.log(total), first / total
    standardised = (own - mean) / np.sqrt(np.maximum(second / total - mean**2, 1e-12))
    lowest = (
        np.sort(each)[: max(1, int(_LOWEST * len(each)))].mean() for each in (log_p, standardised)
    )
    loss = max(-log_p.mean(), 0.0)  # NaN stays NaN
    size = len(zlib.compress(text.encode()))
    return [loss, (own == 0).mean(), np.log(width), len(parts) > 1, len(own), size, *lowest]


def _token_sums(logits: Tensor, targets: Tensor) -> Tensor:
    """With z a logit less the largest: the target's z, and the sums of eᶻ, z·eᶻ and z²·eᶻ."""
    z = (logits.float() - logits.amax(dim=1, keepdim=True)).clamp_(min=-80)
    terms = z.exp()
    sums = [terms.sum(dim=1), terms.mul_(z).sum(dim=1), terms.mul_(z).sum(dim=1)]
    return torch.stack([z.gather(1, targets)[:, 0], *sums])
