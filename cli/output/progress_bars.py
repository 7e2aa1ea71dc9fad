"""Progress on standard error: bars in a terminal, an occasional line in a log file."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from .terminal import messages

_SECONDS_BETWEEN_LINES = 30


class Bars:
    def __init__(self, display: Progress, jobs: Sequence[str]) -> None:
        self._display = display
        self._tasks = {job: display.add_task(job, total=None, status="starting") for job in jobs}
        self._printed = dict.fromkeys(jobs, time.monotonic())

    def update(self, job: str, done: float, total: int | None, status: str = "") -> None:
        self._display.update(self._tasks[job], completed=done, total=total, status=status)
        if self._display.disable and time.monotonic() - self._printed[job] > _SECONDS_BETWEEN_LINES:
            self._printed[job] = time.monotonic()
            amount = f"{done / total:.0%}" if total else f"{done:,.0f} records"
            messages.print(f"{job}: {amount} {status}".rstrip())

    def finish(self, job: str) -> None:
        """A total may be unknown, or count records that turned out to be bad."""
        self._display.update(self._tasks[job], completed=1, total=1)


@contextmanager
def progress_bars(jobs: Sequence[str]) -> Iterator[Bars]:
    display = Progress(
        TextColumn("{task.description}"),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.fields[status]}", markup=False),
        console=messages,
        refresh_per_second=4,
        disable=not messages.is_terminal,
    )
    if display.disable:
        yield Bars(display, jobs)
    else:
        with display:
            yield Bars(display, jobs)
