"""Keeps a run's gauges and report up while no monitor does."""

import time
from contextlib import closing, suppress

from ...monitor.history.history import History
from ...monitor.live.served_audit import ServedAudit
from ...monitor.serving.gauges import Gauges
from ...monitor.serving.server import serving
from ...monitor.serving.tls import certificate_of
from ...streams.run.folder import RunFolder
from ..config.sections import Config
from ..output.report import LivePage
from ..output.terminal import messages
from .opening import run_name


def serve_run(config: Config, folder: RunFolder) -> None:
    """Until interrupted. Audits and reaudits that another process adds meanwhile are picked up."""
    name, settings = run_name(config), config.monitor
    gauges, page = Gauges(name), LivePage(folder.path, name)
    with closing(History(folder.path)) as history, suppress(KeyboardInterrupt):
        _refresh(gauges, history, served := ServedAudit(history, gauges.show))
        with serving(gauges, page, settings.host, settings.port, certificate_of(settings)) as url:
            messages.print(f"Gauges at {url}/metrics, report at {url}/. Ctrl-C stops.")
            while True:
                time.sleep(1)
                _refresh(gauges, history, served)


def _refresh(gauges: Gauges, history: History, served: ServedAudit) -> None:
    # Asked first, so that the end is never served with an audit before the last.
    health = {"stream_ended": float(history.ended())}
    served.refresh()
    gauges.health = lambda: health
