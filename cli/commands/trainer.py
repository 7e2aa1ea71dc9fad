"""Commands for a trainer that is another process."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from ...streams.errors import InputError
from ...streams.run.folder import RunFolder
from ...streams.storage.atomic import naming_a_full_disk
from ..output.terminal import results
from .options import ConfigFile, Folder, Out, Overrides
from .running import replay

_NO_TRAINER = "this run has no trainer of your own. Name its gated topic as trainer.topic."


def gate(config: ConfigFile, out: Out = None, overrides: Overrides = None) -> None:
    """Copy a topic without its holdouts, for a trainer of your own."""
    from ..run_folder.opening import resolve_config

    if resolve_config(config, out, overrides or ()).trainer.topic is None:
        raise InputError(_NO_TRAINER)
    replay(config, out, overrides)


def publish(
    folder: Folder,
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="An ONNX or safetensors file.")],
    offsets: Annotated[
        str,
        typer.Option(
            metavar="0:N,1:N,...",
            help="For each partition of the gated topic, the last offset trained on plus one.",
        ),
    ],
    sha256: Annotated[
        str | None, typer.Option(metavar="HEX", help="Refuse the file unless it has this checksum.")
    ] = None,
    overrides: Overrides = None,
) -> None:
    """Hand your own trainer's model to the monitor, and print its snapshot's number."""
    from ...learners.external import publishing
    from ..run_folder.opening import open_run, run_of, stored_config

    position = _parsed(offsets)
    config = stored_config(RunFolder.open(folder), overrides or ())
    if config.trainer.topic is None:
        raise InputError(_NO_TRAINER)
    opened = open_run(config, replays=False)
    # It takes the learner's place, and so its claim.
    with naming_a_full_disk(opened.path), opened.claim("learner") as lease:
        run = replace(run_of(config, opened), lease=lease)
        results.print(publishing.publish(run, config.trainer, model, position, sha256).number)


def _parsed(offsets: str) -> dict[int, int]:
    """
    >>> _parsed("0:120, 1:98")
    {0: 120, 1: 98}
    """
    pairs = [re.fullmatch(r" *([0-9]{1,9}):([0-9]{1,19}) *", part) for part in offsets.split(",")]
    position = {int(pair[1]): int(pair[2]) for pair in pairs if pair}
    if len(position) != len(pairs):
        raise InputError("--offsets takes each partition once with its offset, as in 0:120,1:98.")
    return position
