"""A served model as a function from features to class scores."""

import json
import math
import os
from functools import cached_property
from typing import Any, Literal
from urllib.parse import urlsplit

import numpy as np
import requests
from requests.adapters import HTTPAdapter
from urllib3.util import Retry

from ...streams.errors import InputError, RunError
from . import serving_protocols as protocols
from .arrays import as_numpy
from .frames import library_of, plain, to_table

TOKEN = "PRIVDRIFT_MODEL_TOKEN"
_PASSING = (429, 502, 503, 504)
_LONGEST_WAIT = 30


class Endpoint:
    """A model behind HTTP, to hand to `Monitor.audit`. **Audited records are sent to it.**

    Args:
        url: Where it scores: `.../invocations` for MLflow, `.../v2/models/NAME/infer` for the Open
            Inference Protocol. A bearer token comes from `PRIVDRIFT_MODEL_TOKEN`, if that is set.
        protocol: Only needed if the URL ends otherwise.
        output: The output that holds the class scores, if there are several.
        timeout: Seconds to wait for each answer.
        retries: Further tries after no answer, or one that says the server is busy.
    """

    def __init__(
        self,
        url: str,
        *,
        protocol: Literal["mlflow", "oip"] | None = None,
        output: str | None = None,
        timeout: float = 60,
        retries: int = 3,
    ) -> None:
        try:
            parts = urlsplit(url)
        except ValueError as error:
            raise InputError(f"the endpoint's URL cannot be read: {error}.") from None
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.username:
            raise InputError(
                f"an endpoint's URL starts with http:// or https://, and has no password: give a "
                f"token in {TOKEN}."
            )
        self._url, self._output, self._timeout = parts, output, timeout
        self._name = f"the endpoint {parts._replace(query='').geturl()}"
        ending = parts.path.rstrip("/").rpartition("/")[2]
        self._protocol = protocol or {"invocations": "mlflow", "infer": "oip"}.get(ending)
        if self._protocol not in ("mlflow", "oip"):
            raise InputError(
                f'{self._name} ends in neither /invocations nor /infer. Give protocol="mlflow" or '
                '"oip".'
            )
        if not (0 < timeout < math.inf and retries >= 0):
            raise InputError("timeout must be over 0 seconds, and retries at least 0.")
        self._retry = Retry(
            retries,
            allowed_methods=None,  # Scoring changes nothing, so it may be repeated.
            status_forcelist=_PASSING,
            backoff_factor=0.5,
            backoff_max=_LONGEST_WAIT,
            respect_retry_after_header=False,
            raise_on_status=False,
        )

    def __call__(self, x: Any) -> np.ndarray:
        inputs = _plain(x)
        try:
            if self._protocol == "mlflow":
                answer = self._ask(self._url.path, protocols.mlflow_request(inputs))
                return protocols.mlflow_scores(answer, self._output)
            request = protocols.oip_request(inputs, self._metadata)
            wanted = {"outputs": [{"name": self._output}]} if self._output else {}
            answer = self._ask(self._url.path, request | wanted)
            return protocols.oip_scores(answer, self._output)
        except protocols.Mismatch as error:
            raise InputError(f"{self._name} {error}") from None
        except InputError:
            raise
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise InputError(
                f"the answer of {self._name} does not keep to the protocol {self._protocol!r} "
                f"({type(error).__name__}: {error})."
            ) from error

    @cached_property
    def _metadata(self) -> Any:
        return self._ask(self._url.path.rstrip("/").removesuffix("/infer"), None)

    def _ask(self, path: str, body: Any) -> Any:
        with requests.Session() as session:
            session.mount(f"{self._url.scheme}://", HTTPAdapter(max_retries=self._retry))
            try:
                response = session.request(
                    "GET" if body is None else "POST",
                    self._url._replace(path=path).geturl(),
                    data=None if body is None else json.dumps(body, default=str),
                    headers={"Content-Type": "application/json"},
                    auth=_with_token,
                    timeout=self._timeout,
                    allow_redirects=False,  # The records go where the user said, and nowhere else.
                )
            except requests.RequestException as error:
                cause = getattr(error.args[0], "reason", error) if error.args else error
                raise RunError(f"{self._name} gave no answer: {cause}") from None
        status = response.status_code
        if status == requests.codes.ok:
            return response.json()
        fault = f"{self._name} answered {status} {response.reason}: {response.text[:300]!r}."
        if status in (401, 403):
            raise InputError(f"{fault} Give a token that it accepts in {TOKEN}.")
        if status == requests.codes.request_entity_too_large:
            raise InputError(f"{fault} Lower Monitor(..., batch_size=...).")
        raise (RunError if status >= 500 or status in _PASSING else InputError)(fault)


def _with_token(request: requests.PreparedRequest) -> requests.PreparedRequest:
    if token := os.environ.get(TOKEN, "").strip():
        if not (token.isascii() and token.isprintable()):
            raise InputError(f"{TOKEN} holds characters that no token has.")
        request.headers["Authorization"] = f"Bearer {token}"
    return request


def _plain(x: Any) -> protocols.Inputs:
    if library_of(x):
        return plain(to_table(x, None)[0])
    return (
        {name: as_numpy(each) for name, each in x.items()} if isinstance(x, dict) else as_numpy(x)
    )
