"""Files of public data sets, fetched into the user's cache."""

import hashlib
import logging
import os
from collections.abc import Sequence
from pathlib import Path

import requests
from filelock import FileLock
from urllib3.exceptions import HTTPError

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
        except (OSError, HTTPError) as error:
            faults.append(f"from {url}: {str(error).rstrip('.')}")
    raise RunError(
        f"cannot download {title} into {file.parent} {'; or '.join(faults)}. Try again, or set "
        "data.path to a copy."
    )


def _download(url: str, partial: Path, md5: str) -> Path:
    """Goes on where `partial` ends, if the server can."""
    partial.touch()
    headers = {"Range": f"bytes={partial.stat().st_size}-", "Accept-Encoding": "identity"}
    with requests.get(url, headers=headers, stream=True, timeout=SILENT_SECONDS) as answer:
        if answer.status_code != requests.codes.range_not_satisfiable:
            answer.raise_for_status()
            with partial.open("ab" if answer.status_code == requests.codes.partial else "wb") as to:
                to.writelines(answer.raw.stream(1 << 16, decode_content=False))
    with partial.open("rb") as content:
        found = hashlib.file_digest(content, lambda: hashlib.md5(usedforsecurity=False))
    if found.hexdigest() != md5:
        partial.unlink()
        raise OSError("the file is corrupted")
    return partial
