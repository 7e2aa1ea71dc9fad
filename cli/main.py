"""The `privdrift` command: its subcommands and exit statuses."""

import sys

import typer

from ..streams.errors import InputError, RunError
from .terminal import messages, printable

app = typer.Typer(
    help="Watch a continuously trained model for membership leakage.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def _options() -> None:
    pass


def main() -> None:
    try:
        app(prog_name="privdrift")
    except (InputError, RunError) as error:
        messages.print(f"error: {printable(str(error))}")
        sys.exit(2 if isinstance(error, InputError) else 1)
