"""The `privdrift` command: its subcommands and exit statuses."""

import logging
import signal
import sys
from typing import Annotated, NoReturn

import typer

from ..streams.errors import InputError, RunError
from ..streams.installation import SYSTEMS, installed, is_supported, naming_missing_packages
from .commands import dashboards, running, stored, study, trainer
from .commands.audit import audit
from .commands.compare import compare
from .commands.erase import erase
from .commands.explain import explain
from .commands.reaudit import reaudit
from .commands.recipe import recipe
from .output.terminal import messages, printable

app = typer.Typer(
    help="Watch a continuously trained model for membership leakage. Start with `privdrift demo`.",
    context_settings={"help_option_names": ["--help", "-h"]},
    suggest_commands=False,  # click suggests them too
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (running.demo, running.run, running.replay, running.learn, running.monitor, audit):
    app.command()(command)
for command in (stored.history, stored.check, stored.report, stored.serve, stored.baseline):
    app.command()(command)
for command in (recipe, explain, compare, reaudit):
    app.command()(command)
for command in (erase, running.flower, trainer.gate, trainer.publish):
    app.command()(command)
app.add_typer(study.app, name="study")
app.add_typer(dashboards.app, name="dashboards")


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"privdrift {installed()[1]}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


class _ToTerminal(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        messages.print(printable(record.getMessage()))


def main() -> None:
    logger = logging.getLogger("privdrift")
    logger.addHandler(_ToTerminal())
    logger.setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with naming_missing_packages():
            app(prog_name="privdrift")
    except InputError as error:
        _fail(error, 2)
    except (RunError, OSError) as error:
        _fail(error, 1)
    except Exception as error:
        if is_supported():
            raise
        _fail(f"the command failed with {type(error).__name__}: {error}. {SYSTEMS}.", 1)


def _fail(error: Exception | str, status: int) -> NoReturn:
    messages.print(f"error: {printable(str(error))}")
    sys.exit(status)
