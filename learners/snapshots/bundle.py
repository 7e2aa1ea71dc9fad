"""A learner's named parts as one safetensors file, for state that is kept outside a snapshot."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, deserialize

from ...streams.formats import Format
from ...streams.storage.checksums import dump_sealed, unseal

_INDEX = "index.json"


def dump_bundle(parts: Mapping[str, bytes], fields: Mapping[str, Any], format: Format) -> bytes:
    """
    >>> load_bundle(dump_bundle({"weights": b"12"}, {"round": 3}, Format()), Format(), "it")
    ({'weights': b'12'}, {'round': 3})
    """
    index = dump_sealed({**fields, "checksums": _checksums(parts)}, format)
    named = {**parts, _INDEX: index}
    return safetensors.numpy.save({n: np.frombuffer(part, np.uint8) for n, part in named.items()})


def load_bundle(
    content: bytes, format: Format, place: str
) -> tuple[dict[str, bytes], dict[str, Any]]:
    """Raises as `unseal` does. An upgrade finds the parts among the fields, as `parts`."""
    try:
        parts = {name: bytes(tensor["data"]) for name, tensor in deserialize(content)}
    except SafetensorError as error:
        raise ValueError(str(error)) from error
    fields = unseal(parts.pop(_INDEX, b"{}"), format, place)
    if fields.pop("checksums", None) != _checksums(parts):
        raise ValueError("its parts do not match their checksums")
    fields = format.read(fields | {"parts": parts}, place)
    return fields.pop("parts"), fields


def _checksums(parts: Mapping[str, bytes]) -> dict[str, str]:
    return {name: hashlib.sha256(part).hexdigest() for name, part in parts.items()}
