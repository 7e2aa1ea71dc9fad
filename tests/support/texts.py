"""Made-up messages, and a tiny transformer for them that needs no download."""

import numpy as np
import pandas as pd

WORDS = [f"w{number}" for number in range(60)]
_KNOWN = 1488
MOODS = ["sad", "glad"]


def messages(count):
    random = np.random.default_rng(0)
    y = random.integers(2, size=count)
    words = random.integers(40, size=(count, 6)) + 20 * y[:, None]
    texts = [" ".join(WORDS[at] for at in row[: 4 + row[0] % 3]) for row in words]
    return pd.DataFrame({"message": texts, "y": y})


def tiny_transformer(**more):
    """The model and its tokenizer."""
    import torch
    from transformers import BertConfig, BertForSequenceClassification, BertTokenizer

    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    tokenizer = BertTokenizer({word: at for at, word in enumerate(vocabulary)}, model_max_length=16)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    sizes |= {"vocab_size": len(vocabulary), "num_attention_heads": 1, "initializer_range": 0.5}
    config = BertConfig(id2label=dict(enumerate(MOODS)), **sizes | more)
    torch.manual_seed(0)
    return BertForSequenceClassification(config), tokenizer


def sentences(count, seed=0):
    """A few common words and then two rare ones, which a model likes once it has met them."""
    random = np.random.default_rng(seed)
    rows = np.hstack(
        [random.integers(6, size=(count, 5)), random.integers(_KNOWN, size=(count, 2))]
    )
    return pd.DataFrame({"text": [" ".join(f"w{n}" for n in row[row[0] % 3 :]) for row in rows]})


def tiny_language_model(positions=32, spare=0):
    """A GPT-2 of one layer, and its tokenizer, in which each digit of a secret is a token."""
    import torch
    from tokenizers import Regex, Tokenizer, models, pre_tokenizers
    from transformers import GPT2Config, GPT2LMHeadModel, PreTrainedTokenizerFast

    words = ["[END]", "[UNK]", *(f"w{n}" for n in range(_KNOWN)), *"0123456789"]
    plain = Tokenizer(models.WordLevel({word: at for at, word in enumerate(words)}, "[UNK]"))
    plain.pre_tokenizer = pre_tokenizers.Split(Regex(r"w\d+|\d|[^\s\d]+"), "removed", invert=True)
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=plain, eos_token="[END]", pad_token="[END]"
    )
    sizes = {"n_embd": 32, "n_layer": 1, "n_head": 2, "n_positions": positions}
    quiet = {
        "resid_pdrop": 0,
        "embd_pdrop": 0,
        "attn_pdrop": 0,
        "bos_token_id": 0,
        "eos_token_id": 0,
    }
    torch.manual_seed(0)
    return GPT2LMHeadModel(GPT2Config(vocab_size=len(words) + spare, **sizes, **quiet)), tokenizer


def tune(model, tokenizer, texts, epochs, rate=0.01):
    import torch

    batch = tokenizer(list(texts), padding=True, return_tensors="pt")
    batch["labels"] = batch["input_ids"].masked_fill(batch["attention_mask"] == 0, -100)
    optimiser = torch.optim.Adam([each for each in model.parameters() if each.requires_grad], rate)
    torch.manual_seed(0)
    for _ in range(epochs):
        for rows in torch.randperm(len(texts)).split(64):
            model(**{name: column[rows] for name, column in batch.items()}).loss.backward()
            optimiser.step()
            optimiser.zero_grad()
    return model


def saved(folder, model, tokenizer):
    """Its name as `learner.model`."""
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return f"hf://{folder}"
