"""Uploads the dashboards through Grafana's HTTP API. No other file uses grafana-api."""

import re
from collections.abc import Iterator
from contextlib import closing
from typing import Any
from urllib.parse import urljoin

import requests
from grafana_api.grafana_api import GrafanaClientError, GrafanaException
from grafana_api.grafana_face import GrafanaFace

from ..addresses import web_address
from ..errors import PushError, SettingError
from .boards import FOLDER, dashboards

TOKEN = "PRIVDRIFT_GRAFANA_TOKEN"
PATIENCE_SECONDS = 30.0

_LONGEST_QUOTE = 200
_CHECK_URL = "Give the address of Grafana's home page, with its sub-path if it has one."
_REMEDIES = {
    400: "If the dashboards are provisioned from files, update those instead.",
    401: f"Put a valid service account token in {TOKEN}.",
    403: f"Give the service account the Editor role, and access to the folder {FOLDER}.",
    404: _CHECK_URL,
    409: "Rename the other folder or dashboard of that name, or push again.",
    412: "Rename or remove the dashboard or folder that is in the way, and push again.",
}


def push(url: str, token: str) -> Iterator[str]:
    """Create or replace each dashboard, and yield its address."""
    parts = web_address(url, "Grafana's URL")
    if parts.query:
        raise SettingError(f"Grafana's URL has a query. {_CHECK_URL}")
    if not re.fullmatch(r"[!-~]+", token := token.strip()):
        fault = "has characters that no token has" if token else "is not set"
        raise SettingError(f"{TOKEN} {fault}. Set it to a Grafana service account's token.")
    path = parts.path.strip("/")
    prefix = f"{path}/" if path else ""
    home = f"{parts.scheme}://{parts.netloc}/{prefix}"
    grafana = GrafanaFace(token, parts.netloc, None, prefix, parts.scheme, timeout=PATIENCE_SECONDS)
    with closing(grafana.api.s) as session:
        session.hooks["response"].append(_screen)
        try:
            _ensure_folder(grafana)
            for board in dashboards():
                upload = {"dashboard": board, "folderUid": FOLDER, "overwrite": True}
                _confirm(grafana.dashboard.update_dashboard(upload), board["uid"])
                yield f"{home}d/{board['uid']}"
        except GrafanaException as error:
            raise PushError(f"Grafana at {home} {_refusal(error)}") from error
        except _Unexpected as error:
            raise PushError(f"{home} {error} {_CHECK_URL}") from error
        except requests.RequestException as error:
            raise PushError(f"cannot reach Grafana at {home}: {_failure(error)}") from error


class _Unexpected(Exception):
    """A reply that Grafana's API would not give."""


def _screen(response: requests.Response, **_: Any) -> None:
    """Stop what grafana-api would misread. A followed redirect would turn a POST into a GET."""
    if response.is_redirect:
        target = urljoin(response.url, response.headers["Location"]).partition("?")[0]
        raise _Unexpected(f"redirects to {target[:_LONGEST_QUOTE]}.")
    try:
        reply = response.json()
    except ValueError:
        reply = None
    if isinstance(reply, dict):
        return
    if response.ok:
        raise _Unexpected("did not answer with Grafana's JSON; it may be a login page.")
    raise GrafanaException(response.status_code, {}, "")


def _ensure_folder(grafana: GrafanaFace) -> None:
    try:
        folder = grafana.folder.get_folder(FOLDER)
    except GrafanaClientError as error:
        # To a token that may not see every folder, Grafana says 403 for one that does not exist.
        if error.status_code not in (403, 404):
            raise
        folder = grafana.folder.create_folder(FOLDER, FOLDER)
    _confirm(folder, FOLDER)


def _confirm(reply: dict[str, Any], uid: str) -> None:
    if reply.get("uid") != uid:
        raise _Unexpected(f"answered without confirming {uid}, so it may not be Grafana.")


def _refusal(error: GrafanaException) -> str:
    message = " ".join(str(error.response.get("message", "")).split())[:_LONGEST_QUOTE]
    remedy = _REMEDIES.get(error.status_code, "See its log, and push again.")
    return f"answered {error.status_code}{f' ({message})' if message else ''}. {remedy}"


def _failure(error: requests.RequestException) -> str:
    root: BaseException = error
    while (inner := root.__cause__ or root.__context__) is not None:
        root = inner
    if isinstance(error, requests.Timeout) or isinstance(root, TimeoutError):
        return f"no answer in {PATIENCE_SECONDS:g} s. Check that it is up, and push again."
    cause = str(getattr(root, "strerror", None) or root)[:_LONGEST_QUOTE].strip().rstrip(".")
    if isinstance(error, requests.exceptions.SSLError):
        return f"{cause}. Check the scheme, or name your CA's file in REQUESTS_CA_BUNDLE."
    return f"{cause}. Check the address, and that Grafana is up."
