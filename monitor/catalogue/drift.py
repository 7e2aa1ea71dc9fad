"""How the stream and the model's fit to it change."""

from .metric import Metric

DRIFT: tuple[Metric, ...] = ()
