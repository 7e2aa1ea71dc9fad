"""The HTML report as a file and as a live page."""

import threading
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from ..monitor.history import History
from ..monitor.readings import Findings
from ..streams.errors import InputError
from ..streams.files import write_atomically


def write_report(history: Iterable[Findings], path: Path, *, title: str) -> None:
    from ..dashboards.report import render

    page = render(history, title=title)
    try:
        write_atomically(path, page.encode())
    except OSError as error:
        raise InputError(f"cannot write the report to {path}: {error.strerror}.") from error


class LivePage:
    """Draws the report when asked, and again only once there is a newer audit."""

    def __init__(self, run: Path, title: str) -> None:
        self._run, self._title = run, title
        self._lock = threading.Lock()
        self._drawn: tuple[str | None, str] | None = None

    def __call__(self) -> str:
        from ..dashboards.report import render

        with self._lock, closing(History(self._run)) as history:
            newest = history.audit()
            snapshot = newest and newest.snapshot
            if self._drawn is None or self._drawn[0] != snapshot:
                self._drawn = snapshot, render(history.audits(), title=self._title, live=True)
            return self._drawn[1]
