"""Privacy alerts and the verdict."""

from .settings import AlertSettings as AlertSettings

__all__: list[str] = []
