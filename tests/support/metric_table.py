"""The tables of docs/metrics.md. In tests/, `python -m support.metric_table FILE` renews them."""

import sys
from collections.abc import Iterable
from pathlib import Path

from privdrift.monitor.catalogue import AUDIT_METRICS, HEALTH_METRICS, Metric

_MARK = "<!-- What follows is generated from monitor/catalogue/. -->"


def renewed(page: str) -> str:
    """The page, with the catalogue's tables after its mark."""
    parts = [
        page.partition(_MARK)[0].rstrip(),
        _MARK,
        "## Measured at each audit",
        _table(AUDIT_METRICS.values()),
        "## The monitor's state",
        _table(HEALTH_METRICS.values()),
    ]
    return "\n\n".join(parts) + "\n"


def _table(metrics: Iterable[Metric]) -> str:
    rows = [
        (f"`{m.name}`", _listed(m.labels), _listed(m.bounds), m.help.replace("|", r"\|"))
        for m in metrics
    ]
    head = [("Metric", "Labels", "Bounds", "Meaning"), ("---",) * 4]
    return "\n".join(f"| {' | '.join(row)} |" for row in (*head, *rows))


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(renewed(path.read_text(encoding="utf-8")), encoding="utf-8")
