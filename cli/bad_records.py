"""The closing account of the records that a run could not use."""

import json
from collections.abc import Iterable, Iterator
from typing import TextIO

from ..streams.dead_letters import commonest_reasons, count_dead_letters, read_dead_letters
from ..streams.run_folder import RunFolder
from ..streams.stream import DEAD_LETTERS, Note
from .config import Config
from .jobs import run_of
from .terminal import printable, results

FILE = "dead-letters.jsonl"


def report_bad_records(config: Config, folder: RunFolder) -> None:
    """Also copies the topic into the run folder, since no other tool reads the embedded log."""
    path = folder.path / FILE
    with run_of(config, folder).connect() as stream:
        if not (count := count_dead_letters(stream)):
            return
        with path.open("w", encoding="utf-8") as file:
            reasons = commonest_reasons(_copied(read_dead_letters(stream), file))
        topic = f" and in the topic {stream.topic(DEAD_LETTERS)}" if config.log.brokers else ""
    sentence = (
        f"Records that could not be used: {count:,}. Commonest reasons: {reasons}. Each is in "
        f"{path}{topic}, with its place and reason."
    )
    results.print(printable(sentence), style="yellow", soft_wrap=True)


def _copied(letters: Iterable[Note], file: TextIO) -> Iterator[str]:
    for letter in letters:
        file.write(json.dumps(letter) + "\n")
        yield letter["reason"]
