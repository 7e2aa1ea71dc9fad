"""When a drift alert starts and ends."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from ..readings import RECENT, Alert, Findings

BLOCK = 200
"""Fewest new records that are worth a test. Smaller windows are gathered."""
SETTLE = 1000
"""Records without a further detection after which a series counts as steady again."""
_SHOWN, _NAMED = 20, 5
"""Most gauges of one kind, and most features that one alert names after the first."""


@dataclass
class _Firing:
    message: str
    since: str | None = None
    unreported: bool = True
    """An audit has yet to show the last detection, so nothing may replace it."""
    quiet: int = 0
    """Records since the last detection."""


class Episode:
    """The alerts of one kind, and the gauges that go with them.

    Each feature starts and ends on its own. Those that start at one audit share an alert.
    """

    def __init__(self, state: dict[str, Any] | None = None) -> None:
        state = state or {}
        self.values: dict[str, float] = dict(state.get("values", {}))
        """Standing gauges by label value. Empty until there is enough data."""
        self.clocks: list[str] = state.get("clocks", [])
        """Features that have no gauge, since they move by nature."""
        self._firing = {name: _Firing(**each) for name, each in state.get("firing", {}).items()}

    def state(self) -> dict[str, Any]:
        firing = {name: asdict(each) for name, each in self._firing.items()}
        return {"values": dict(self.values), "firing": firing, "clocks": self.clocks}

    @property
    def firing(self) -> bool:
        return bool(self._firing)

    def update(self, records: int, values: Mapping[str, float], news: Mapping[str, str]) -> None:
        """Take in the test of a block: its gauges, and a message for each series that changed."""
        values = dict(values)
        for name, firing in list(self._firing.items()):
            if name in news:
                continue
            # It takes two blocks to see that the stream has come to rest.
            rested, firing.quiet = firing.quiet > 0, firing.quiet + records
            if not firing.unreported:
                if rested and firing.quiet >= SETTLE:
                    del self._firing[name]
            elif name in self.values:
                values[name] = self.values[name]
            elif not name:  # An alert without a name stands for all the gauges.
                values = dict(self.values)
        for name, message in news.items():
            self._firing[name] = _Firing(message, self._firing.get(name, _Firing("")).since)
        shown = sorted(values, key=lambda name: (name not in self._firing, -values[name]))
        self.values = {name: values[name] for name in shown[:_SHOWN]}

    def report(self, findings: Findings, kind: str, label: str | None) -> bool:
        """Add the gauges and the alerts, or the reason for their absence. True if firing."""
        labels = {"kind": kind, "cohort": RECENT}
        for name in self.clocks[:_SHOWN]:
            findings.skip(
                kind, {"feature": name}, "it moves by nature, as a date or a counter does"
            )
        if not self.values and not self._firing:
            reason = f"not enough data: needs a later window, and {BLOCK} records a side to compare"
            findings.skip(kind, {}, reason)
            findings.skip("alert", labels, reason)
            return False
        for name, value in sorted(self.values.items()):
            findings.add(kind, {label: name} if label else {}, value)
        findings.add("alert", labels, float(bool(self._firing)))
        starts: dict[str, list[str]] = {}
        for name in sorted(self._firing, key=lambda name: (-self.values.get(name, 0), name)):
            firing = self._firing[name]
            firing.since, firing.unreported = firing.since or findings.snapshot, False
            starts.setdefault(firing.since, []).append(name)
        for since, (first, *others) in starts.items():
            message = self._firing[first].message + _also(others)
            findings.alerts.append(Alert(kind, RECENT, since, message))
        return bool(starts)


def _also(names: list[str]) -> str:
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return f" With it moved {', '.join(map(repr, names[:_NAMED]))}{more}." if names else ""
