"""Made-up messages, and a tiny transformer for them that needs no download."""

import numpy as np
import pandas as pd

WORDS = [f"w{number}" for number in range(60)]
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
