"""What the catalogue says about one metric."""

from dataclasses import dataclass

PREFIX = "privdrift_"
INTERVAL = ("low", "high")


@dataclass(frozen=True)
class Metric:
    name: str
    labels: tuple[str, ...]
    help: str
    bounds: tuple[str, ...] = ()
    """Which ends of an interval it can have; Prometheus gets each as `<name>_<end>`."""
