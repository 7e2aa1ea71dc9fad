"""The `[log]` section."""

import re
from pathlib import Path
from typing import Literal, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from ..settings import Settings

_BROKER = re.compile(r"(?:\[[0-9a-fA-F:.]+\]|[A-Za-z0-9._-]+)(?::([0-9]{1,5}))?")
# Kafka allows 249 characters; the rest is left for what follows the prefix.
_PREFIX = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,199}")


class LogSettings(Settings):
    """Where messages travel. No secret is a setting: each comes from an environment variable."""

    # A password typed here by mistake must not be repeated in the error.
    model_config = ConfigDict(hide_input_in_errors=True)

    brokers: str | None = None
    """Kafka brokers as `host:port`, separated by commas. Without them the log is a SQLite file."""
    prefix: str | None = None
    """What the names of this run's topics start with. Without it, `privdrift-` and the run's id."""
    partitions: int = Field(1, ge=1, le=1024)
    """Partitions of the records topic."""
    replication: int | None = Field(None, ge=1, le=32767)
    """Copies of each partition of a new topic. Without it, the broker's default."""
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    """How to talk to the brokers."""
    ssl_cafile: Path | None = None
    """PEM file of the authorities to trust. Without it, the system's."""
    ssl_certfile: Path | None = None
    """PEM file of the client's certificate, for brokers that ask for one."""
    ssl_keyfile: Path | None = None
    """PEM file of its key. A passphrase comes from `PRIVDRIFT_KAFKA_KEY_PASSWORD`."""
    ssl_check_hostname: bool = True
    """Whether a broker's certificate must name the host."""
    sasl_mechanism: Literal[
        "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM"
    ] = "PLAIN"
    """How to log in, with a SASL protocol."""
    sasl_username: str | None = None
    """Whom to log in as. The password comes from `PRIVDRIFT_KAFKA_PASSWORD`."""
    sasl_token_url: str | None = Field(None, pattern=r"^https?://[^\s@]+$")
    """Where `OAUTHBEARER` gets its tokens, with the username and password as the client's own."""
    sasl_scope: str | None = None
    """The scope that it asks for there."""

    @field_validator("brokers", mode="before")
    @classmethod
    def _join_list(cls, brokers: object) -> object:
        return ",".join(map(str, brokers)) if isinstance(brokers, list | tuple) else brokers

    @field_validator("brokers")
    @classmethod
    def _check_brokers(cls, brokers: str | None) -> str | None:
        if brokers is None:
            return None
        addresses = [address.strip() for address in brokers.split(",")]
        for address in addresses:
            match = _BROKER.fullmatch(address)
            if not match or not 0 < int(match[1] or 9092) < 65536:
                raise ValueError(
                    "write brokers as host:port, separated by commas, with no scheme or password"
                )
        return ",".join(addresses)

    @field_validator("prefix")
    @classmethod
    def _check_prefix(cls, prefix: str | None) -> str | None:
        if prefix is not None and not _PREFIX.fullmatch(prefix):
            raise ValueError(
                "a topic prefix has up to 200 letters, digits, '.', '_' and '-', and starts with "
                "a letter or digit"
            )
        return prefix

    @model_validator(mode="after")
    def _check_security(self) -> Self:
        # Otherwise records would travel in the clear while the config seems to say that they don't.
        protocol = self.security_protocol
        if (self.ssl_cafile or self.ssl_certfile) and not protocol.endswith("SSL"):
            raise ValueError("the ssl_ files need security_protocol SSL or SASL_SSL")
        if self.ssl_keyfile and not self.ssl_certfile:
            raise ValueError("ssl_keyfile needs ssl_certfile")
        if self.sasl_username and not protocol.startswith("SASL"):
            raise ValueError("sasl_username needs security_protocol SASL_SSL or SASL_PLAINTEXT")
        if (self.sasl_token_url or self.sasl_scope) and self.sasl_mechanism != "OAUTHBEARER":
            raise ValueError("sasl_token_url and sasl_scope need sasl_mechanism OAUTHBEARER")
        if self.sasl_mechanism == "AWS_MSK_IAM" and protocol != "SASL_SSL":
            raise ValueError("sasl_mechanism AWS_MSK_IAM needs security_protocol SASL_SSL")
        nameless = self.sasl_mechanism in ("OAUTHBEARER", "AWS_MSK_IAM") and not self.sasl_token_url
        if self.sasl_mechanism == "OAUTHBEARER" and not protocol.startswith("SASL"):
            raise ValueError("sasl_mechanism OAUTHBEARER needs a SASL security_protocol")
        if protocol.startswith("SASL") and not (self.sasl_username or nameless):
            raise ValueError(f"security_protocol {protocol} needs sasl_username")
        return self
