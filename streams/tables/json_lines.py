"""JSON Lines."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, pairwise, tee
from typing import Any

import numpy as np
import pyarrow as pa

from .kernels import pc
from .limits import MAX_NESTING, PIECE_SIZE
from .names import tidy
from .piece import Piece
from .source import Source, quoted

_STRINGS_AND_BRACKETS = re.compile(r'"(?:[^"\\]|\\.)*+"?|[\[\]{}]')
_BLOCKS_AHEAD, _MANY_KEYS = 8, 1000


def read_json_lines(blocks: Iterator[str], source: Source) -> Iterator[Piece]:
    """A piece has every key seen so far, with nulls where a record lacks one."""
    keys: dict[str, Any] = {}
    row, (blocks, ahead) = 0, tee(blocks)
    _check_keys(islice(ahead, _BLOCKS_AHEAD), source)
    del ahead
    for block in blocks:
        rows, records = [], []
        for line in block.split("\n")[:-1]:
            row += 1
            if not line.strip():
                continue
            try:
                record = json_object(line)
            except ValueError as error:
                source.reject(str(error), row)
                continue
            keys.update(record)
            source.check_width(len(keys), row)
            rows.append(row)
            records.append(record)
            if len(records) * len(keys) > PIECE_SIZE:
                yield _piece(source, rows, records, list(keys))
                rows, records = [], []
        yield _piece(source, rows, records, list(keys))


def _check_keys(blocks: Iterator[str], source: Source) -> None:
    """Pieces of very many keys are slow to make, so a file with too many is refused first."""
    keys: set[str] = set()
    lines = (line for block in blocks for line in block.split("\n")[:-1])
    for row, line in enumerate(lines, 1):
        with suppress(ValueError):
            keys.update(json_object(line))
        source.check_width(len(keys), row)
        if row > 2 * _MANY_KEYS > 2 * len(keys):
            return


def json_object(line: str) -> dict[str, Any]:
    if line.count("[") + line.count("{") > MAX_NESTING and _too_deep(line):
        raise ValueError(f"the record is nested deeper than {MAX_NESTING} levels. Flatten it.")
    try:
        record = _DECODER.decode(line.strip())
    except json.JSONDecodeError as error:
        raise ValueError(
            f"this is not JSON ({error.msg} at character {error.colno}). Write one whole object "
            "a line."
        ) from None
    if not isinstance(record, dict):
        raise ValueError("this is not a JSON object. Write one object a line.")
    return record


def _too_deep(line: str) -> bool:
    depth = 0
    for token in _STRINGS_AND_BRACKETS.finditer(line):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if depth > MAX_NESTING:
            return True
    return False


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        keys = sorted(key for key, _ in pairs)
        twice = next(key for key, after in pairwise(keys) if key == after)
        raise ValueError(f"the key {quoted(twice)} appears twice. Remove one.")
    return record


_DECODER = json.JSONDecoder(object_pairs_hook=_object)


def _piece(
    source: Source, rows: list[int], records: list[dict[str, Any]], keys: list[str]
) -> Piece:
    names = [tidy(encodable(key)) for key in keys]
    source.check_names(names)
    columns = [typed_column([record.get(key) for record in records]) for key in keys]
    return Piece(source, np.array(rows, dtype=np.int64), dict(zip(names, columns, strict=True)))


def typed_column(values: list[Any]) -> pa.Array:
    """Typed if the values are of one kind, and otherwise text."""
    kinds = set(map(type, values)) - {type(None)}
    try:
        if kinds == {list}:
            return pa.array(values) if _holds_only_numbers(values) else text_column(values)
        if kinds <= {int, float} or kinds == {bool}:
            return pa.array(values)
    except (pa.ArrowException, OverflowError):
        pass
    return text_column(values)


def _holds_only_numbers(values: list[Any]) -> bool:
    kinds = set(map(type, values)) - {type(None), int, float}
    if kinds == {list}:
        return all(_holds_only_numbers(value) for value in values if type(value) is list)
    return not kinds


def text_column(values: list[Any]) -> pa.Array:
    cells = [None if value is None else encodable(value) for value in values]
    return pc.utf8_trim_whitespace(pa.array(cells, pa.string()))


def encodable(value: Any) -> str:
    if not isinstance(value, str):
        return json.dumps(value)
    # JSON can spell half of a surrogate pair, which UTF-8 cannot hold.
    return value if value.isascii() else value.encode(errors="backslashreplace").decode()
