"""Commands that set up Grafana and Prometheus. Imports wait until needed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from ...dashboards.errors import PushError, SettingError
from ...streams.errors import InputError, RunError
from ..output.terminal import printable

app = typer.Typer(
    help="Set up the Grafana dashboards and the Prometheus rules.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@app.command()
def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write; made if missing.")],
    runbook_url: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Where you publish docs/runbook.md, for alerts' links."),
    ] = None,
    prometheus_url: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Also provision this Prometheus as a data source."),
    ] = None,
    mounted_at: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="DIR as Grafana sees it, if that is in a container."),
    ] = None,
    stale_hours: Annotated[
        int,
        typer.Option(metavar="N", min=1, max=100_000, help="Warn after so long without an audit."),
    ] = 6,
) -> None:
    """Write the dashboards, Grafana's provisioning files and the Prometheus rules."""
    from ...dashboards.export import export

    with _reported():
        paths = export(
            folder,
            runbook_url=runbook_url,
            prometheus_url=prometheus_url,
            mounted_at=mounted_at,
            stale_hours=stale_hours,
        )
    for path in paths:
        typer.echo(printable(str(path)))


@app.command()
def push(
    url: Annotated[str, typer.Argument(metavar="URL", help="Grafana's home page.")],
) -> None:
    """Upload or replace the dashboards, with the token in PRIVDRIFT_GRAFANA_TOKEN."""
    from ...dashboards.grafana.push import TOKEN, push

    with _reported():
        for address in push(url, os.environ.get(TOKEN, "")):
            typer.echo(printable(address))


@contextmanager
def _reported() -> Iterator[None]:
    try:
        yield
    except SettingError as error:
        raise InputError(str(error)) from error
    except PushError as error:
        raise RunError(str(error)) from error
