"""Files of public data sets, fetched into the user's cache."""

import hashlib
import logging
import os
import shutil
from collections.abc import Sequence
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from filelock import FileLock

from ..errors import RunError

_log = logging.getLogger(__name__)
SILENT_SECONDS = 60


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "privdrift"


def fetch(title: str, urls: Sequence[str], md5: str, file: Path) -> None:
    """From the first address that serves it whole. `file` exists only once it has been checked."""
    faults = []
    for url in urls:
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{file}.lock"):
                if not file.exists():
                    _log.info("Downloading %s from %s. If it stops, it resumes.", title, url)
                    _download(url, file.with_suffix(".part"), md5).replace(file)
            return
        except (OSError, HTTPException) as error:
            faults.append(f"from {url}: {str(error).rstrip('.')}")
    raise RunError(
        f"cannot download {title} into {file.parent} {'; or '.join(faults)}. Try again, or set "
        "data.path to a copy."
    )


def _download(url: str, partial: Path, md5: str) -> Path:
    """Goes on where `partial` ends, if the server can."""
    partial.touch()
    request = Request(
        url, headers={"Range": f"bytes={partial.stat().st_size}-", "User-Agent": "privdrift"}
    )
    try:
        with urlopen(request, timeout=SILENT_SECONDS) as answer:
            with partial.open("ab" if answer.status == HTTPStatus.PARTIAL_CONTENT else "wb") as to:
                shutil.copyfileobj(answer, to, 1 << 16)
            if answer.length:
                raise OSError("the connection broke off")
    except HTTPError as error:
        if error.code != HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            raise
    with partial.open("rb") as content:
        found = hashlib.file_digest(content, lambda: hashlib.md5(usedforsecurity=False))
    if found.hexdigest() != md5:
        partial.unlink()
        raise OSError("the file is corrupted")
    return partial
