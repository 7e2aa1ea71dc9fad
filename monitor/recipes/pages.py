"""The HTML files of a recipe's audit and of a comparison."""

import os
from pathlib import Path

from ...streams.errors import InputError
from ...streams.registry import resolve
from ...streams.storage.atomic import write_atomically
from ..readings import Findings
from .comparison import Comparison

File = str | os.PathLike[str]

_RENDERERS = {"audit": "privdrift.dashboards.report:render"}
"""By name, since the dashboards import the monitor."""
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>Utility against leakage</title>
<style>
body { font: 16px/1.5 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; display: block; overflow-x: auto }
th, td { padding: 0.3rem 0.7rem; text-align: left; border-bottom: 1px solid #ddd }
</style>
<h1>Utility against leakage</h1>
<p>Differences are from the first candidate, on the same records, with 95% intervals.</p>
"""


def check_writable(path: File | None) -> None:
    """Before the fits, which a wrong path would otherwise waste."""
    if path is not None and (
        (file := Path(path).expanduser()).is_dir() or not file.parent.is_dir()
    ):
        raise InputError(f"cannot write the report to {path}. Name a file in a folder that exists.")


def write_comparison(comparison: Comparison, path: File) -> None:
    _write(_PAGE + comparison._repr_html_(), path)


def write_audit(findings: Findings, title: str, path: File) -> None:
    _write(resolve("audit", _RENDERERS, "report")([findings], title=title), path)


def _write(page: str, path: File) -> None:
    try:
        write_atomically(Path(path).expanduser(), page.encode(errors="replace"))
    except OSError as error:
        raise InputError(f"cannot write the report to {path}: {error.strerror}.") from error
