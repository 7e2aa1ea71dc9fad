"""Logging in to Kafka: by a password, an OAuth token or an AWS identity."""

# The stubs that pyright bundles describe kafka-python 2.
# pyright: reportMissingImports=false

import os
import time
from importlib.util import find_spec
from typing import Any

import requests
from kafka.net.sasl.oauth import AbstractTokenProvider

from ...errors import InputError, Outage
from ...installation import installing
from ..settings import LogSettings

PASSWORD = "PRIVDRIFT_KAFKA_PASSWORD"
_TIMEOUT = 4
"""Within the time that a connection has."""


def login_options(settings: LogSettings) -> dict[str, Any]:
    options: dict[str, Any] = {"sasl_mechanism": settings.sasl_mechanism}
    if settings.sasl_mechanism == "AWS_MSK_IAM":
        if not find_spec("botocore"):
            raise InputError(f"AWS_MSK_IAM needs botocore. {installing('s3')}.")
        return options
    if not (secret := os.environ.get(PASSWORD)):
        raise InputError(
            f"the login to Kafka has no password or token. Set the variable {PASSWORD}."
        )
    if settings.sasl_mechanism == "OAUTHBEARER":
        return options | {"sasl_oauth_token_provider": _Tokens(settings, secret)}
    return options | {"sasl_plain_username": settings.sasl_username, "sasl_plain_password": secret}


class _Tokens(AbstractTokenProvider):
    """By OAuth's client credentials grant. Without a token URL, the secret is the token."""

    def __init__(self, settings: LogSettings, secret: str) -> None:
        self._settings, self._secret = settings, secret
        self._token, self._stale = "", 0.0

    def token(self) -> Any:
        if self._settings.sasl_token_url is None:
            return self._secret
        if not self._token or time.time() >= self._stale:
            self._token, seconds = self._granted(self._settings.sasl_token_url)
            self._stale = time.time() + seconds / 2
        return self._token

    def _granted(self, url: str) -> tuple[str, float]:
        form = {"grant_type": "client_credentials", "scope": self._settings.sasl_scope}
        client = str(self._settings.sasl_username), self._secret
        try:
            answer = requests.post(url, form, auth=client, timeout=_TIMEOUT, allow_redirects=False)
            if answer.status_code in (400, 401, 403):
                raise InputError(
                    f"log.sasl_token_url refused the login with {answer.status_code}. Check "
                    f"log.sasl_username, log.sasl_scope and the variable {PASSWORD}."
                )
            answer.raise_for_status()
            grant = answer.json()
            return str(grant["access_token"]), float(grant.get("expires_in", 0))
        except InputError:
            raise
        except (requests.RequestException, KeyError, TypeError, ValueError) as error:
            raise Outage(f"log.sasl_token_url gave no token: {type(error).__name__}") from None
