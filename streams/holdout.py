"""The keyed hash that gives every unit one role for ever, alike in every process."""

import hashlib
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field

from .batch import Array, Batch
from .seeds import derive_key
from .settings import Settings


class HoldoutSettings(Settings):
    share: float = Field(0.1, gt=0, le=0.5)
    """Share of units that are held out. As many again are audited as members."""
    unit: Literal["auto", "content"] = "auto"
    """`auto` takes the group, else the id, else the content. `content` keeps copies together."""


@dataclass(frozen=True)
class Roles:
    """For each record of a batch: its unit, and what the hash decided about that unit."""

    unit: Array
    audited: Array
    member: Array
    priority: Array
    """Orders units for the audit pool, lowest first, independently of the rest."""

    @property
    def holdout(self) -> Array:
        return self.audited & ~self.member


@dataclass(frozen=True)
class Dealer:
    """All that roles depend on. The run's other secrets cannot be had from its key."""

    key: bytes
    share: float

    def roles(self, units: Array) -> Roles:
        draw, coin, priority = _words(self.key, units)[:, :3].T
        audited = (draw >> 11) < 2 * self.share * 2**53
        member = audited & (coin >> 63 == 1)
        return Roles(units, audited, member, (priority >> 1).astype(np.int64))


@dataclass(frozen=True)
class Holdout:
    """
    >>> records = Batch(np.zeros((1000, 1)), np.zeros(1000, int), id=np.arange(1000))
    >>> roles = Holdout(b"a key", HoldoutSettings(share=0.5)).roles(records)
    >>> bool(roles.audited.all()), bool(450 < roles.member.sum() < 550)
    (True, True)
    """

    key: bytes
    settings: HoldoutSettings

    @property
    def dealer(self) -> Dealer:
        return Dealer(derive_key(self.key, "roles"), self.settings.share)

    def roles(self, batch: Batch) -> Roles:
        return self.dealer.roles(self._units(batch))

    def online_coins(self, units: Array, reference: int) -> Array:
        """Whether an online reference, counted from 0, trains on each audited unit.

        The coins are fresh, so they say nothing about membership. References come in pairs with
        opposite coins, so that exactly half of them train on any unit.
        """
        pair, side = divmod(reference, 2)
        return _words(derive_key(self.key, "online", pair), units)[:, 0] >> 63 == side

    def _units(self, batch: Batch) -> Array:
        named = batch.group if batch.group is not None else batch.id
        return batch.content() if named is None or self.settings.unit == "content" else named


def _words(key: bytes, units: Array) -> Array:
    """Each unit's HMAC-SHA256 as four big-endian 64-bit words."""
    # RFC 2104 spelled out, since hashing the padded key only once more than halves the time.
    inner, outer = (
        hashlib.sha256(bytes(byte ^ pad for byte in key.ljust(64, b"\0"))) for pad in (0x36, 0x5C)
    )
    digests = []
    for unit in units:
        first, second = inner.copy(), outer.copy()
        first.update(unit.encode())
        second.update(first.digest())
        digests.append(second.digest())
    return np.frombuffer(b"".join(digests), ">u8").reshape(-1, 4).astype(np.uint64)
