"""Keeps a run's gauges and report up while no monitor does."""

import time
from collections import deque
from contextlib import closing, suppress

from ..monitor.exporter import Gauges
from ..monitor.history import History
from ..monitor.server import serving
from ..monitor.tls import certificate_of
from ..streams.run.folder import RunFolder
from .config import Config
from .opening import run_name
from .reporting import LivePage
from .terminal import messages


def serve_run(config: Config, folder: RunFolder) -> None:
    """Until interrupted. Audits that another process adds meanwhile are picked up."""
    name, settings = run_name(config), config.monitor
    gauges, page = Gauges(name), LivePage(folder.path, name)
    with closing(History(folder.path)) as history, suppress(KeyboardInterrupt):
        shown = _refresh(gauges, history, 0)
        with serving(gauges, page, settings.host, settings.port, certificate_of(settings)) as url:
            messages.print(f"Gauges at {url}/metrics, report at {url}/. Ctrl-C stops.")
            while True:
                time.sleep(1)
                shown = _refresh(gauges, history, shown)


def _refresh(gauges: Gauges, history: History, shown: int) -> int:
    """Show the newest audit if it is later than snapshot `shown`, and return its number."""
    # Asked first, so that the end is never served with an audit before the last.
    health = {"stream_ended": float(history.ended())}
    news = deque(history.audits(after=shown), maxlen=1) if shown else [history.audit()]
    for newest in filter(None, news):
        gauges.show(newest)
        shown = int(newest.snapshot)
    gauges.health = lambda: health
    return shown
