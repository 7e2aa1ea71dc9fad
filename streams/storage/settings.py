"""Where a run keeps its snapshots, if not in its folder."""

import re
from typing import Self

from pydantic import ConfigDict, field_validator, model_validator

from ..settings import Settings

_URL = re.compile(r"s3://[a-z0-9][a-z0-9.-]{1,61}[a-z0-9](/[A-Za-z0-9_=-][A-Za-z0-9._=-]*)*")
_HOST = r"[A-Za-z0-9][A-Za-z0-9.-]{0,252}|\[[0-9A-Fa-f:.]{2,45}\]"
_ENDPOINT = re.compile(rf"https?://(?:{_HOST})(?::([0-9]{{1,5}}))?(?:/[A-Za-z0-9._-]+)*")
_LONGEST_URL = 500


class StorageSettings(Settings):
    # A password in an address must not be repeated in the error.
    model_config = ConfigDict(hide_input_in_errors=True)

    url: str | None = None
    """`s3://bucket/prefix`, for [snapshots in a bucket](storage.md). Without it, the run folder."""
    endpoint: str | None = None
    """The address of an S3-compatible store, as `https://host:port`. Without it, AWS."""

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str | None) -> str | None:
        if url is not None and (len(url) > _LONGEST_URL or not _URL.fullmatch(url.rstrip("/"))):
            raise ValueError(
                f"write it as s3://bucket/prefix, in up to {_LONGEST_URL} letters, digits, '.', "
                "'_', '=' and '-', with the bucket in lower case and without credentials"
            )
        return url and url.rstrip("/")

    @field_validator("endpoint")
    @classmethod
    def _check_endpoint(cls, endpoint: str | None) -> str | None:
        if endpoint is None:
            return None
        match = _ENDPOINT.fullmatch(endpoint.rstrip("/"))
        if not match or not 0 < int(match[1] or 443) < 65536:
            raise ValueError("write it as https://host:port or http://host:port, with no password")
        return match[0]

    @model_validator(mode="after")
    def _endpoint_has_a_bucket(self) -> Self:
        if self.endpoint and not self.url:
            raise ValueError("an endpoint needs storage.url, which names the bucket")
        return self
