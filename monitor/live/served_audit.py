"""Keeps the gauges on the newest audit as it stands, which a reaudit may change at any time."""

from collections.abc import Callable

from ..history.history import History
from ..readings import Findings


class ServedAudit:
    """`show` is that of the gauges."""

    def __init__(self, history: History, show: Callable[[Findings], object]) -> None:
        self._history, self._show = history, show
        self._revision: tuple[int, int] | None = None

    def refresh(self) -> None:
        """Cheap enough to be called several times a second."""
        # Asked first, so that a change in between shows at the next call.
        if (revision := self._history.revision()) != self._revision:
            if newest := self._history.audit():
                self._show(newest)
            self._revision = revision
