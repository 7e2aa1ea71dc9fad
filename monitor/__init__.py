"""Audits of snapshots, their history and their gauges; and the calls that audit your own model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .readings import Alert, Findings, Gap, Reading, Verdict
from .scene import Scene

if TYPE_CHECKING:
    from .api.endpoint import Endpoint
    from .api.monitor import Monitor
    from .recipes.audit import audit_recipe
    from .recipes.compare import compare_recipes
    from .recipes.comparison import Comparison

__all__ = [
    "Alert",
    "Comparison",
    "Endpoint",
    "Findings",
    "Gap",
    "Monitor",
    "Reading",
    "Scene",
    "Verdict",
    "audit_recipe",
    "compare_recipes",
]

# Every command imports this package, and none of them should pay for Arrow's kernels.
_LATER = {
    "Comparison": ".recipes.comparison",
    "Endpoint": ".api.endpoint",
    "Monitor": ".api.monitor",
    "audit_recipe": ".recipes.audit",
    "compare_recipes": ".recipes.compare",
}


def __getattr__(name: str) -> Any:
    if name not in _LATER:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LATER[name], __name__), name)
