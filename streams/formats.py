"""The version of each thing that is stored or sent, and the one way to read an older one."""

from collections.abc import Callable, Mapping
from typing import Any

from .errors import InputError


def unchanged(value: Any) -> Any:
    """The upgrade to a version that only allows more, which an older release would misread."""
    return value


class Format:
    """Each of `upgrades` takes a value one version on, the first from version 1.

    So a version cannot rise without a way to read the one before. Checksums and signatures are
    checked before any upgrade, since they cover what was stored.

    >>> first = Format()
    >>> second = Format(lambda fields: {"seconds": 60 * fields["minutes"]})
    >>> second.read(first.write({"minutes": 2}), "the timer")
    {'seconds': 120}
    """

    def __init__(self, *upgrades: Callable[[Any], Any]) -> None:
        self.upgrades = upgrades

    @property
    def version(self) -> int:
        return len(self.upgrades) + 1

    def check(self, found: object, what: str) -> int:
        """Refuse a version that this release cannot read."""
        if not isinstance(found, int) or not 1 <= found <= self.version:
            raise InputError(
                f"{what} has format version {found!r}, but this privdrift reads versions up to "
                f"{self.version}. Upgrade privdrift."
            )
        return found

    def upgraded(self, value: Any, found: object, what: str) -> Any:
        """`value`, which was stored at version `found`, as the newest version has it."""
        for upgrade in self.upgrades[self.check(found, what) - 1 :]:
            value = upgrade(value)
        return value

    def write(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        return {"format": self.version, **fields}

    def read(self, stored: Mapping[str, Any] | None, what: str) -> dict[str, Any]:
        """The fields that `write` was given, upgraded. There are none if nothing was stored."""
        if stored is None:
            return {}
        fields = dict(stored)
        return self.upgraded(fields, fields.pop("format", None), what)
