"""The dashboards, Grafana's provisioning files and the Prometheus rules as a folder."""

import json
import re
from pathlib import Path

import yaml

from .addresses import web_address
from .errors import SettingError
from .grafana.boards import FOLDER, dashboards
from .rules import rules_file

_RUNBOOK = "docs/runbook.md"
_SOURCE = "privdrift-prometheus"


def export(
    folder: Path,
    *,
    runbook_url: str | None,
    prometheus_url: str | None,
    mounted_at: str | None,
    stale_hours: int,
) -> list[Path]:
    """Write the files, replacing those of an earlier export, and return their paths."""
    if runbook_url is not None:
        web_address(runbook_url, "--runbook-url")
    if mounted_at is not None and not re.match(r"[/\\]|[A-Za-z]:[/\\]", mounted_at):
        raise SettingError(f"--mounted-at must be an absolute path, not {mounted_at!r}.")
    seen_as = str(folder.absolute()) if mounted_at is None else mounted_at.rstrip("/")
    boards = dashboards() if prometheus_url is None else dashboards(_SOURCE)
    files = {
        f"dashboards/{board['uid']}.json": json.dumps(board, indent=2) + "\n" for board in boards
    }
    files["provisioning/dashboards/privdrift.yml"] = _provider(f"{seen_as}/dashboards")
    if prometheus_url is not None:
        web_address(prometheus_url, "--prometheus-url")
        files["provisioning/datasources/privdrift.yml"] = _data_source(prometheus_url)
    files["privdrift.rules.yml"] = rules_file(runbook_url or _RUNBOOK, stale_hours)

    for name, text in files.items():
        path = folder / name
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            # Not private, as a run's files are: Grafana and Prometheus run as other users.
            path.write_text(text, encoding="utf-8")
        except OSError as error:
            raise SettingError(
                f"cannot write {path}: {error.strerror}. Name a folder that you can write to."
            ) from error
    return [folder / name for name in files]


def _provider(path: str) -> str:
    provider = {
        "name": FOLDER,
        "type": "file",
        "folder": FOLDER,
        "folderUid": FOLDER,
        "options": {"path": _literal(path)},
    }
    return yaml.safe_dump({"apiVersion": 1, "providers": [provider]}, sort_keys=False)


def _data_source(url: str) -> str:
    source = {
        "name": "privdrift",
        "uid": _SOURCE,
        "type": "prometheus",
        "access": "proxy",
        "url": _literal(url),
    }
    return yaml.safe_dump({"apiVersion": 1, "datasources": [source]}, sort_keys=False)


def _literal(text: str) -> str:
    """Grafana expands `$NAME` in provisioning files."""
    return text.replace("$", "$$")
