"""Checksums for what is stored or sent: a seal on JSON, with its version, and a stamp on bytes.

A changed digit leaves JSON sound, and SQLite never checks what a row holds. Without a checksum,
damage would read as another number.
"""

import hashlib
import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ..errors import InputError, RunError
from ..formats import Format

_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)


def seal(stored: Mapping[str, Any]) -> dict[str, Any]:
    """
    >>> sealed = seal(Format().write({"steps": 40}))
    >>> unseal(sealed, Format(), "the account")
    {'format': 1, 'steps': 40}
    >>> unseal(sealed | {"steps": 10}, Format(), "the account")
    Traceback (most recent call last):
    ValueError: its checksum does not match
    """
    return {**stored, "checksum": _checksum(stored)}


def unseal(sealed: Any, format: Format, place: str) -> dict[str, Any]:
    """What `seal` was given, from its result or the JSON of that, and not yet upgraded.

    Raises `InputError` for a newer format, and a plain `ValueError` for damage.
    """
    try:
        stored = json.loads(sealed) if isinstance(sealed, bytes | str) else sealed
        if not isinstance(stored, dict) or type(stored.get("format")) is not int:
            raise ValueError("it states no format")
        format.check(stored["format"], place)
        stored = dict(stored)
        if stored.pop("checksum", None) != _checksum(stored):
            raise ValueError("its checksum does not match")
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    return stored


def dump_sealed(fields: Mapping[str, Any], format: Format, indent: int | None = None) -> bytes:
    return json.dumps(seal(format.write(fields)), indent=indent).encode()


def load_sealed(sealed: Any, format: Format, place: str) -> dict[str, Any]:
    """The fields, upgraded. Raises as `unseal` does."""
    return format.read(unseal(sealed, format, place), place)


def stamp(value: bytes, *key: int) -> bytes:
    """`value` and a CRC-32, which also covers the `key` of the row that holds it.

    >>> unstamp(stamp(b"records", 7), 7)
    b'records'
    >>> unstamp(stamp(b"records", 7), 8)
    Traceback (most recent call last):
    ValueError: a row does not match its checksum
    """
    return value + _crc(value, key)


def unstamp(stamped: object, *key: int) -> bytes:
    if isinstance(stamped, bytes) and _crc(value := stamped[:-4], key) == stamped[-4:]:
        return value
    raise ValueError("a row does not match its checksum")


@contextmanager
def naming_damage(
    place: object, remedy: str, kind: type[InputError | RunError] = RunError
) -> Iterator[None]:
    """Around the reading of something stored, so that whatever is wrong with it names it."""
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise kind(
            f"cannot read {place}: {error.strerror or error}. Mend the cause and run the command "
            "again."
        ) from error
    except _DAMAGE as error:
        raise kind(f"{place} is damaged: {error}. {remedy}") from error


def _crc(value: bytes, key: tuple[int, ...]) -> bytes:
    return zlib.crc32(value, zlib.crc32(str(list(key)).encode())).to_bytes(4)


def _checksum(stored: Mapping[str, Any]) -> str:
    """Of the values as they are read back, so spacing and the order of keys do not count."""
    text = json.dumps(json.loads(json.dumps(stored)), sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:16]
