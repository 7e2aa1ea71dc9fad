"""The `[retention]` section."""

from pydantic import Field

from ..streams.errors import InputError
from ..streams.log.settings import LogSettings
from ..streams.settings import Settings


class RetentionSettings(Settings):
    snapshots: int | None = Field(None, ge=2)
    """Snapshots to keep up to the last audited, besides those still needed. Without it, all."""
    windows: int | None = Field(None, ge=1)
    """Windows that the embedded log keeps, up to that of the slowest process. Without it, all."""
    audits: int | None = Field(None, ge=32)
    """Audits that the history and `outputs/` keep, besides kept snapshots'. Without it, all."""
    backlog: int | None = Field(None, ge=1)
    """Most audits that may wait before the monitor skips to the newest. Without it, any number."""


def check_retention(retention: RetentionSettings, log: LogSettings) -> None:
    if retention.audits and not retention.snapshots:
        raise InputError(
            "retention.audits would delete nothing, since a snapshot that is kept keeps its audit. "
            "Set retention.snapshots too."
        )
    if retention.windows and log.brokers:
        raise InputError(
            "retention.windows is for the embedded log, and with log.brokers Kafka's own retention "
            "applies. Leave it out, and set retention.ms on the run's records topic."
        )
