"""Spells of higher error that came and went, such as weekends, and are no news when they return."""

from dataclasses import astuple, dataclass
from typing import Any

from .regimes import MOST_REGIMES

_MEMORY = 10
"""A spell is remembered for this many times as long as it lasted. Only its level describes it, and
unrelated faults may share that, so this is shorter than the memory of regimes."""


@dataclass
class _Spell:
    floor: float
    """Half-way up the rise. A block under this is outside the spell."""
    peak: float
    lasted: int
    absent: int = 0


class Spells:
    def __init__(self, state: dict[str, Any] | None = None) -> None:
        state = state or {}
        self._open = _Spell(*state["open"]) if state.get("open") else None
        self._known = [_Spell(*spell) for spell in state.get("known", ())]
        self._excused: int = state.get("excused", 0)

    def state(self) -> dict[str, Any]:
        return {
            "open": self._open and list(astuple(self._open)),
            "known": [list(astuple(spell)) for spell in self._known],
            "excused": self._excused,
        }

    def announce(self, before: float, after: float, records: int) -> None:
        """Note a rise that an alert tells of. A further one is part of the same spell."""
        self._open = self._open or _Spell((before + after) / 2, after, records)

    def excuses(self, error: float, records: int, margin: float) -> bool:
        """Whether a block with this mean error is a known spell, and not one that outstays it."""
        for spell in self._known:
            spell.absent += records
        if (spell := self._open) and error >= spell.floor:
            spell.peak, spell.lasted = max(spell.peak, error), spell.lasted + records
            return False
        known = [*self._known, *filter(None, [self._open])]
        self._known = [s for s in known if s.absent <= _MEMORY * s.lasted][-MOST_REGIMES:]
        self._open = None
        fitting = [spell for spell in self._known if spell.floor <= error <= spell.peak + margin]
        self._excused = self._excused + records if fitting else 0
        for spell in fitting:
            spell.absent = 0
        return any(self._excused <= 2 * spell.lasted for spell in fitting)
