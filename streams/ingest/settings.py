"""The `[registry]` and `[labels]` sections."""

from pathlib import Path

from pydantic import ConfigDict, Field

from ..dataset import TOPIC_NAME
from ..errors import Outage
from ..settings import Settings


class RegistryDown(Outage):
    """Here, so that it can be caught without the registry's libraries."""


class RegistrySettings(Settings):
    # A password typed into the URL must not be repeated in the error.
    model_config = ConfigDict(hide_input_in_errors=True)

    url: str | None = Field(None, pattern=r"^https?://[^\s@]+$")
    """The Schema Registry. A login comes from `PRIVDRIFT_REGISTRY_LOGIN`, as `user:password`."""
    ssl_cafile: Path | None = None
    """PEM file of the authorities to trust. Without it, the usual public ones."""


class WaitSettings(Settings):
    seconds: float = Field(30 * 24 * 3600, gt=0)
    """How long a record waits for its label, and a label for its record."""
    most: int = Field(1_000_000, ge=1)
    """Most records that wait, and most labels. Beyond that the oldest expire."""


class LabelSettings(WaitSettings):
    topic: str | None = Field(None, pattern=TOPIC_NAME)
    """The topic on which labels come after their records. It may be `data.topic` itself."""
    id: str | None = None
    """The field of another topic that holds the record's id. Without it, `data.id`."""
    label: str | None = None
    """The field of another topic that holds the label. Without it, `data.label`."""
