"""Privacy alerts and the verdict."""

from .settings import AlertSettings as AlertSettings
