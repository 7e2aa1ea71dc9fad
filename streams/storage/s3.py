"""Requests to an S3 store, through fsspec. No fault of the store passes for a missing object."""

import logging
import os
import ssl
from functools import cache
from typing import Any

from ..errors import InputError, Outage
from ..installation import installing
from ..retry import retry

PATIENCE_SECONDS = 300.0
"""How long a store that has answered before may be away."""
_FIRST_PATIENCE_SECONDS = 2.0
_LONGEST_PAUSE = 2.0
_CREDENTIALS = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or the profile or role in use"
_ANSWERS = ("NoSuchKey", "PreconditionFailed")
_PASSING = (
    *("ConditionalRequestConflict", "OperationAborted", "RequestTimeout", "SlowDown"),
    *("TooManyRequests", "Throttling", "ThrottlingException", "KMSThrottlingException"),
    "IDPCommunicationError",
)
_log = logging.getLogger(__name__)


class S3Client:
    """Serves any thread. Nothing is cached, so every answer is the store's own of this moment."""

    def __init__(self, endpoint: str | None) -> None:
        try:
            from s3fs import S3FileSystem
        except ImportError:
            raise InputError(
                f"storage.url needs s3fs. {installing('s3')}, or leave [storage] out."
            ) from None
        _check_authorities()
        options = {
            "connect_timeout": 5,
            "read_timeout": 30,
            "retries": {"total_max_attempts": 1},
            # Many S3-compatible stores refuse AWS's newer checksums, and ours are in the manifest.
            "request_checksum_calculation": "when_required",
            "response_checksum_validation": "when_required",
        }
        self._system: Any = S3FileSystem(
            endpoint_url=endpoint, config_kwargs=options, skip_instance_cache=True
        )
        self._system.retries = 1
        self._at = f" at {endpoint}" if endpoint else ""
        self._known: set[str] = set()

    def ask(self, method: str, place: str, *, patient: bool, **request: Any) -> Any | None:
        """The response, or None if the object is absent or the request's condition is not met."""
        known, said = request["Bucket"] in self._known, False
        patience = PATIENCE_SECONDS if known else min(PATIENCE_SECONDS, _FIRST_PATIENCE_SECONDS)

        def worth_repeating(error: Exception, waited: float) -> bool:
            nonlocal said
            again = patient and waited < patience and _may_pass(error)
            if again and known and not said:
                said = True
                _log.warning("The store%s is away (%s). Trying again.", self._at, _answer(error)[0])
            return again

        response, fault = None, None
        try:
            response = retry(lambda: self._once(method, request), worth_repeating, _LONGEST_PAUSE)
        except Exception as error:
            fault = error
        # Outside the handler, since the store's words and botocore's may quote the credentials.
        if fault and (answer := _answer(fault))[0] not in _ANSWERS:
            if not _may_pass(fault):
                raise (Outage if known else InputError)(_refusal(place + self._at, *answer))
            raise Outage(
                f"cannot reach {place}{self._at} ({answer[0]}). Nothing is lost; check "
                "storage.endpoint and that the store is up, and run the command again."
            )
        self._known.add(request["Bucket"])
        return response

    def _once(self, method: str, request: dict[str, Any]) -> Any:
        from fsspec.asyn import sync

        response = self._system.call_s3(method, **request)
        if body := response.get("Body"):
            response["Body"] = sync(self._system.loop, _read, body)
        return response


@cache
def client_of(endpoint: str | None) -> S3Client:
    return S3Client(endpoint)


async def _read(body: Any) -> bytes:
    try:
        return await body.read()
    finally:
        body.close()


def _check_authorities() -> None:
    """botocore reports a file that it cannot load as it does a store that is away."""
    if bundle := os.environ.get("AWS_CA_BUNDLE"):
        try:
            ssl.create_default_context(cafile=bundle)
        except OSError as error:
            cause = "it holds no certificate" if isinstance(error, ssl.SSLError) else error.strerror
            raise InputError(
                f"cannot use {bundle}, which AWS_CA_BUNDLE names: {cause}. Name a PEM file of the "
                "authorities to trust."
            ) from error


def _answer(error: BaseException) -> tuple[str, int | None]:
    """The store's code and HTTP status, or the kind of error if there was no answer."""
    response = getattr(error.__cause__, "response", None)  # s3fs wraps botocore's error
    if not isinstance(response, dict) or "Error" not in response:
        return type(error).__name__, None
    code = "".join(filter(str.isalnum, str(response["Error"].get("Code"))))[:60]
    return code, response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)


def _may_pass(error: Exception) -> bool:
    from aiohttp import ClientError
    from botocore import exceptions

    code, status = _answer(error)
    if status is not None:
        return code in _PASSING or status == 429 or (status >= 500 and status != 501)
    broken = exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError
    refreshing = exceptions.CredentialRetrievalError, exceptions.MetadataRetrievalError
    return isinstance(error, (*broken, *refreshing, ClientError, OSError)) and code != "SSLError"


def _refusal(place: str, code: str, status: int | None) -> str:
    if code == "NoSuchBucket":
        return f"the bucket of {place} does not exist. Create it, or correct storage.url."
    if code == "SSLError":
        remedy = "Check storage.endpoint, and name the authorities to trust as AWS_CA_BUNDLE"
    elif status == 501:
        remedy = "Choose a store that has conditional writes"
    elif status is None or status in (401, 403) or "Token" in code:
        remedy = f"Check {_CREDENTIALS}, and their rights to get, put, delete and list"
    else:
        remedy = "Check [storage] and AWS_DEFAULT_REGION"
    return f"cannot use {place} ({code}). {remedy}."
