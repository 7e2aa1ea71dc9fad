"""Texts as rows of bytes, so that they travel and are stored as any other features are."""

import hashlib
from collections.abc import Sequence

import numpy as np

from .batch import Array

TEXT_BYTES = 2048
_PROMPT_ENDS, _CUT = b"\xff", b"\xfe"
"""UTF-8 has neither byte."""
_DIGEST = 16


def as_rows(texts: Sequence[str], prompts: Sequence[str], width: int) -> Array:
    """A long text loses its end, and a long prompt its start.

    A hash of the whole then follows, so that records which begin alike still differ.

    >>> rows = as_rows(["café", "x" * 50], ["", "Say x: "], 32)
    >>> from_rows(rows), were_cut(rows)
    ((['café', 'xxxxxxx'], ['', 'Say x: ']), array([False,  True]))
    """
    rows = (_row(t.encode(), p.encode(), width) for t, p in zip(texts, prompts, strict=True))
    return np.frombuffer(b"".join(rows), np.uint8).reshape(len(texts), width)


def from_rows(x: Array) -> tuple[list[str], list[str]]:
    """The texts, and their prompts."""
    parts = [row.tobytes().rstrip(b"\0").partition(_CUT)[0].rpartition(_PROMPT_ENDS) for row in x]
    texts, prompts = ([each[at].decode(errors="ignore") for each in parts] for at in (2, 0))
    return texts, prompts


def were_cut(x: Array) -> Array:
    return x[:, -1 - _DIGEST] == _CUT[0]


def hashed(x: Array, width: int) -> Array:
    """An embedding of length 1, of the runs of three to five letters. Nothing in it is learned.

    >>> close, near, far = hashed(as_rows(["lost card", "Card lost!", "fee"], [""] * 3, 32), 256)
    >>> bool(close @ near > 0.5 > close @ far)
    True
    """
    from sklearn.feature_extraction.text import HashingVectorizer

    if not len(x):
        return np.empty((0, width), np.float32)
    counter = HashingVectorizer(analyzer="char_wb", ngram_range=(3, 5), n_features=width)
    return counter.transform(from_rows(x)[0]).toarray().astype(np.float32)  # pyright: ignore[reportAttributeAccessIssue]


def _row(text: bytes, prompt: bytes, width: int) -> bytes:
    if len(whole := prompt + _PROMPT_ENDS + text) <= width:
        return whole.ljust(width, b"\0")
    room = width - 2 - _DIGEST
    text = text[: room - min(len(prompt), room // 2)]
    kept = prompt[len(prompt) - (room - len(text)) :] + _PROMPT_ENDS + text
    return kept + _CUT + hashlib.sha256(whole).hexdigest()[:_DIGEST].encode()
