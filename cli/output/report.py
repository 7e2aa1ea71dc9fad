"""The HTML report as a file and as a live page."""

import threading
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from ...monitor.history.history import History
from ...monitor.readings import Findings
from ...streams.errors import InputError
from ...streams.storage.atomic import write_atomically

if TYPE_CHECKING:
    from ...dashboards.report.live import LiveReport
    from ...monitor.explain.result import Explanation


def write_report(
    history: Iterable[Findings], path: Path, *, title: str, explanation: "Explanation | None" = None
) -> None:
    from ...dashboards.report import render

    page = render(history, title=title, explanation=explanation)
    try:
        write_atomically(path, page.encode())
    except OSError as error:
        raise InputError(f"cannot write the report to {path}: {error.strerror}.") from error


class LivePage:
    """Draws the report when asked, and again only once there is a newer audit or reaudit."""

    def __init__(self, run: Path, title: str) -> None:
        self._run, self._title = run, title
        self._lock = threading.Lock()
        self._report: LiveReport | None = None
        self._reaudit = 0

    def __call__(self) -> str:
        from ...dashboards.report.live import LiveReport

        with self._lock, closing(History(self._run)) as history:
            # A report reads each audit once, and a reaudit may change any of them.
            _, reaudit = history.revision()
            if self._report is None or reaudit != self._reaudit:
                self._report, self._reaudit = LiveReport(self._title), reaudit
            return self._report.page(history)
