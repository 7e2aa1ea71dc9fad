"""Audits of snapshots, their history and their gauges; and `Monitor`, for your own loop."""

from typing import TYPE_CHECKING, Any

from .readings import Alert, Findings, Gap, Reading, Verdict
from .scene import Scene

if TYPE_CHECKING:
    from .api.monitor import Monitor

__all__ = ["Alert", "Findings", "Gap", "Monitor", "Reading", "Scene", "Verdict"]


def __getattr__(name: str) -> Any:
    # Every command imports this package, and none of them should pay for Arrow's kernels.
    if name != "Monitor":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .api.monitor import Monitor

    return Monitor
