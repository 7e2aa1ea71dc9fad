"""Faults of setting up the dashboards. The commands report them as bad input and as a failure."""


class SettingError(ValueError):
    """An address, a path or a token is wrong."""


class PushError(RuntimeError):
    """Grafana could not be reached, or refused."""
