"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

ConfigFile = Annotated[Path, typer.Argument(metavar="CONFIG", help="A TOML config file.")]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A run folder.")]
Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The run folder, new or to resume. Default: one in runs/."),
]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change one config key. May be repeated."),
]
Serve = Annotated[
    bool, typer.Option("--serve", help="Keep serving the gauges and the report afterwards.")
]
TaskName = Annotated[
    str | None,
    typer.Option(
        "--task",
        metavar="NAME",
        help="classification (the default), regression, multilabel or causal_lm.",
    ),
]
Snapshot = Annotated[
    int | None,
    typer.Argument(metavar="[SNAPSHOT]", min=1, max=2**62, help="Its number. Default: the newest."),
]
