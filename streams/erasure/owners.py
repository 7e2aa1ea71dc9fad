"""Whose records these are, by the name that a user would know them under."""

import hashlib
import json
import re
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from ..batch import Array, Batch
from ..tables.names import fold, tidy


def owners_of(records: Batch) -> Array:
    """The group, else the id, else the content. Unlike a role, it ignores `holdout.unit`."""
    named = records.id if records.group is None else records.group
    return records.content() if named is None else named


def owner_keys(names: Collection[str] | Array) -> Array:
    """For stores that hold only numbers."""
    digests = (hashlib.sha256(name.encode(errors="surrogatepass")).digest()[:8] for name in names)
    return np.frombuffer(b"".join(digests), "<i8")


class WantedUnits:
    """The units to be erased, and what has come to light of them so far.

    `column` is the one that names the unit in the user's own rows.
    """

    def __init__(self, names: Iterable[str], column: str | None) -> None:
        self.names, self._column = frozenset(names), column
        self.found: set[str] = set()
        self._words = {name: _word(name) for name in self.names}

    def among(self, owners: Iterable[str]) -> Array:
        owners = list(owners)
        self.found |= self.names.intersection(owners)
        return np.array([owner in self.names for owner in owners], bool)

    def among_keys(self, keys: Array) -> Array:
        names = np.array(sorted(self.names), object)
        wanted = owner_keys(names)
        self.found.update(names[np.isin(wanted, keys)])
        return np.isin(keys, wanted)

    def in_letter(self, place: str, content: str) -> bool:
        """A bad record has no unit. Where its column cannot be read, any mention counts."""
        stated = self._stated(content)
        if stated is None:
            named = {name for name, word in self._words.items() if word.search(content)}
            if not content:
                named |= {name for name in self.names if _in_path(name, place)}
        else:
            named = self.names & {stated}
        self.found |= named
        return bool(named)

    def _stated(self, content: str) -> str | None:
        try:
            value = _field(json.loads(content), str(self._column))
        except (ValueError, AttributeError, RecursionError):
            return None
        if isinstance(value, float) and value.is_integer():
            return str(int(value))
        if not isinstance(value, str | int | float):
            return None
        return re.sub(r"^(-?\d+)\.0+$", r"\1", tidy(str(value)))


def _field(row: Any, column: str) -> Any:
    """Found as the run finds it: in any letter case or spacing, and within objects."""
    folded = {fold(name): value for name, value in row.items()}
    if column in row:
        return row[column]
    if fold(column) in folded or "." not in column:
        return folded.get(fold(column))
    outer, _, inner = column.partition(".")
    return _field(folded.get(fold(outer)), inner)


def _in_path(name: str, place: str) -> bool:
    """An image's id is its path, and its group may be its folder or its file's name."""
    if re.search(r", row \d+$", place):
        return False
    return bool(re.search(rf"/{re.escape(name)}(/|(\.\w+)?$)", place))


def _word(name: str) -> re.Pattern[str]:
    spellings = {name, json.dumps(name)[1:-1], json.dumps(name, ensure_ascii=False)[1:-1]}
    return re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, spellings))})(?!\w)")
