"""Privacy alerts and the verdict."""

from .settings import AlertSettings

__all__ = ["AlertSettings"]
