"""The `[monitor]` and `[retention]` sections."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from ..learners.settings import DEVICE
from ..streams.errors import InputError
from ..streams.settings import Settings


class MonitorSettings(Settings):
    every: int = Field(1, ge=1)
    """Audit every n-th snapshot, and the last."""
    attacks: tuple[str, ...] = ()
    """Attacks to run besides [the default ones](attacks.md)."""
    probes: tuple[str, ...] = ()
    """Probes of your own, each as `module:name`."""
    pool: int = Field(4000, ge=2)
    """Most units audited in a cohort, members and holdouts together."""
    interim_pool: int | None = Field(None, ge=200)
    """Most units of an older cohort in audits within a window, which then give no pass."""
    unit_records: int = Field(1000, ge=1)
    """Most records of one unit that are audited in a cohort. A unit with more blocks a pass."""
    perturbations: int | None = Field(None, ge=0, le=256)
    """Copies of a record for `learned`. Without it 4, or 32 in a table without a reference."""
    test_pool: int = Field(4000, ge=1)
    """Most test records for the uniform and additive protocols."""
    attributes: tuple[str, ...] = ()
    """Named attributes whose values each get an AUC of their own."""
    slices: int = Field(100, ge=0)
    """Most classes, domains, clients, or values of one attribute, with an AUC of their own."""
    exposed: int = Field(0, ge=0)
    """How many of the most exposed members to list, by id, in `exposed.csv`."""
    outputs: bool = False
    """Whether to write the audited records' outputs to `outputs/`, for `privdrift audit`."""
    patience: float = Field(900, gt=0)
    """Seconds that `privdrift monitor` waits for silent references before it audits without."""
    stall: float = Field(120, ge=5)
    """Seconds for which a stage may stand still with work waiting, before an alert."""
    unlabelled: float = Field(0.5, ge=0, le=1)
    """Largest share of a topic's latest messages that may lack a label. 1 allows any."""
    host: str = "127.0.0.1"
    """Address that serves `/metrics` and the report."""
    port: int = Field(9464, ge=0, le=65535)
    """Its port; 0 takes any free one."""
    ssl_certfile: Path | None = None
    """PEM file of a certificate and its chain. With it and its key, only HTTPS is served."""
    ssl_keyfile: Path | None = None
    """PEM file of its key, without a passphrase. It may be the same file."""
    device: str = Field("auto", pattern=DEVICE)
    """As `learner.device`."""
    threads: int | None = Field(None, ge=1)
    """CPU threads. Without it, a share of the cores."""

    @model_validator(mode="after")
    def _whole_tls(self) -> Self:
        # Otherwise the report would travel in the clear while the config seems to say otherwise.
        if self.ssl_certfile and not self.ssl_keyfile:
            raise ValueError("ssl_certfile needs ssl_keyfile. Give both for HTTPS, or neither")
        if self.ssl_keyfile and not self.ssl_certfile:
            raise ValueError("ssl_keyfile needs ssl_certfile. Give both for HTTPS, or neither")
        return self


class RetentionSettings(Settings):
    snapshots: int | None = Field(None, ge=2)
    """Snapshots to keep up to the last audited, besides those still needed. Without it, all."""
    windows: int | None = Field(None, ge=1)
    """Windows that the log keeps, up to that of the slowest process. Without it, all."""
    audits: int | None = Field(None, ge=32)
    """Audits that the history and `outputs/` keep, besides kept snapshots'. Without it, all."""
    backlog: int | None = Field(None, ge=1)
    """Most audits that may wait before the monitor skips to the newest. Without it, any number."""


def check_retention(retention: RetentionSettings) -> None:
    if retention.audits and not retention.snapshots:
        raise InputError(
            "retention.audits would delete nothing, since a snapshot that is kept keeps its audit. "
            "Set retention.snapshots too."
        )
