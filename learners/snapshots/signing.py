"""Pickles that only their own run will load. River's models have no other stored form.

Unpickling runs code, so this is the only place that does it, and only after the signature holds.
"""

import hmac
import pickle
from typing import Any

from ...streams.formats import Format
from ...streams.seeds import derive_key

FORMAT = Format()
_DIGEST = 32


class BadSignature(Exception):
    """Raised for whoever knows the file's name to report."""


def dump_signed(value: object, key: bytes) -> bytes:
    """An HMAC-SHA-256 of the rest, a byte for the format, and the pickle.

    >>> load_signed(dump_signed({"a": 1}, b"ours"), b"ours")
    {'a': 1}
    """
    body = bytes([FORMAT.version]) + pickle.dumps(value, protocol=5)
    return _signature(body, key) + body


def load_signed(content: bytes, key: bytes) -> Any:
    signature, body = content[:_DIGEST], content[_DIGEST:]
    if not hmac.compare_digest(signature, _signature(body, key)):
        raise BadSignature
    return pickle.loads(FORMAT.upgraded(body[1:], body[0], "a signed snapshot"))


def _signature(body: bytes, key: bytes) -> bytes:
    if not key:
        raise ValueError("A pickle needs the run's signing key.")
    return hmac.digest(derive_key(key, "pickle"), body, "sha256")
