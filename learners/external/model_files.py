"""Tells what a model file is from its bytes, without loading it."""

import pickletools
from collections.abc import Iterator
from itertools import islice
from typing import Literal

from ...streams.errors import InputError

MAX_BYTES = 2**31 - 1
"""The most that one ONNX file can hold."""

_PICKLES = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")
# torch.save writes a zip file of pickles, and joblib may compress its own in any of these ways.
_ARCHIVES = (b"PK\x03\x04", b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x04\x22\x4d\x18", b"\x78", b"ZF")
# From onnx.proto: for each kind of message, the numbers of the fields that can lead to a tensor.
_LEADS_TO = {
    "model": {7: "graph", 20: "training", 25: "function"},
    "training": {1: "graph", 2: "graph"},
    "function": {7: "node", 11: "attribute"},
    "graph": {1: "node", 5: "tensor", 15: "sparse"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph", 22: "sparse", 23: "sparse"},
    "sparse": {1: "tensor", 2: "tensor"},
    "tensor": {},
}
_GRAPH, _EXTERNAL_DATA, _DATA_LOCATION = 7, 13, 14


def kind_of_model(content: bytes) -> Literal["onnx", "safetensors"]:
    """Raises `InputError` for anything else, and for an ONNX file that is not self-contained."""
    if content[8:9] == b"{" and int.from_bytes(content[:8], "little") <= len(content) - 8:
        return "safetensors"
    if (archive := content.startswith(_ARCHIVES)) or _is_pickle(content):
        what = "an archive, such as of pickles" if archive else "a pickle"
        raise InputError(
            f"the file is {what}, and loading a pickle runs its code. Export the model as ONNX, "
            "or its weights as safetensors."
        )
    try:
        graph = any(number == _GRAPH for number, _ in _fields(memoryview(content)))
        external = graph and _has_external_data(content)
    except (ValueError, IndexError):
        graph = external = False
    if not graph:
        raise InputError("the file is neither ONNX nor safetensors, or is cut short.")
    if external:
        raise InputError(
            "the ONNX file refers to external data, which its checksum would not cover. Save it "
            "as one file (external_data=False in torch.onnx.export)."
        )
    return "onnx"


def _is_pickle(content: bytes) -> bool:
    if content.startswith(_PICKLES):
        return True
    try:  # The oldest protocols have no mark of their own. Listing the opcodes runs none.
        return sum(1 for _ in islice(pickletools.genops(content), 100)) > 3
    except ValueError:
        return False


def _has_external_data(content: bytes) -> bool:
    waiting = [("model", memoryview(content))]
    while waiting:
        kind, message = waiting.pop()
        for number, value in _fields(message):
            if kind == "tensor" and number in (_EXTERNAL_DATA, _DATA_LOCATION) and value != 0:
                return True
            if isinstance(value, memoryview) and number in _LEADS_TO[kind]:
                waiting.append((_LEADS_TO[kind][number], value))
    return False


def _fields(message: memoryview) -> Iterator[tuple[int, int | memoryview]]:
    """The numbers and values of a protobuf message's fields."""
    at = 0
    while at < len(message):
        tag, at = _varint(message, at)
        number, wire_type = divmod(tag, 8)
        if wire_type == 0:
            value, at = _varint(message, at)
            yield number, value
            continue
        size, at = _varint(message, at) if wire_type == 2 else ({1: 8, 5: 4}.get(wire_type), at)
        if size is None or not number or at + size > len(message):
            raise ValueError("not protobuf")
        if wire_type == 2:
            yield number, message[at : at + size]
        at += size


def _varint(message: memoryview, at: int) -> tuple[int, int]:
    value = 0
    for place in range(10):
        value |= (message[at + place] & 127) << 7 * place
        if message[at + place] < 128:
            return value, at + place + 1
    raise ValueError("not protobuf")
