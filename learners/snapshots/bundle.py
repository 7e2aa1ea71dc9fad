"""A learner's named parts as one safetensors file, for state that is kept outside a snapshot."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, deserialize

from ...streams.storage.checksums import dump_sealed, load_sealed

_INDEX = "index.json"


def dump_bundle(parts: Mapping[str, bytes], fields: Mapping[str, Any], version: int) -> bytes:
    """
    >>> load_bundle(dump_bundle({"weights": b"12"}, {"round": 3}, 1), 1, "the state")
    ({'weights': b'12'}, {'round': 3})
    """
    index = dump_sealed({**fields, "checksums": _checksums(parts)}, version)
    named = {**parts, _INDEX: index}
    return safetensors.numpy.save({n: np.frombuffer(part, np.uint8) for n, part in named.items()})


def load_bundle(content: bytes, newest: int, place: str) -> tuple[dict[str, bytes], dict[str, Any]]:
    """Raises `InputError` for a newer format, and a plain `ValueError` for damage."""
    try:
        parts = {name: bytes(tensor["data"]) for name, tensor in deserialize(content)}
    except SafetensorError as error:
        raise ValueError(str(error)) from error
    fields = load_sealed(parts.pop(_INDEX, b"{}"), newest, place)
    if fields.pop("checksums", None) != _checksums(parts):
        raise ValueError("its parts do not match their checksums")
    return parts, fields


def _checksums(parts: Mapping[str, bytes]) -> dict[str, str]:
    return {name: hashlib.sha256(part).hexdigest() for name, part in parts.items()}
