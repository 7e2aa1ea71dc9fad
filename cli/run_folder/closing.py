"""What a run shows at its end: the summary, the records that it could not use, the report."""

import json
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import BinaryIO

from ...monitor.history.history import History
from ...streams.erasure.erase import erased_as_in
from ...streams.run.folder import RunFolder
from ...streams.storage.atomic import writing_atomically
from ...streams.transport import dead_letters
from ...streams.transport.stream import DEAD_LETTERS, Note
from ..config.sections import Config
from ..output.exit_status import INCONCLUSIVE, exit_status
from ..output.summary import print_summary
from ..output.terminal import messages, printable, results
from .explaining import write_explained_report
from .opening import run_of

FILE = "dead-letters.jsonl"


def close_run(config: Config, folder: RunFolder) -> int:
    """Returns the exit status that a gate would give."""
    report = folder.path / "report.html"
    with closing(History(folder.path)) as history:
        print_summary(history.audits())
        write_explained_report(config, folder, history, report, broker=True)
        last = history.audit()
    _report_bad_records(config, folder)
    messages.print(printable(f"Report: {report}"))
    return exit_status(last) if last else INCONCLUSIVE


def _report_bad_records(config: Config, folder: RunFolder) -> None:
    """Also copies the topic into the run folder, since no other tool reads the embedded log."""
    path = folder.path / FILE
    with run_of(config, folder).connect() as stream:
        if not (count := dead_letters.count_dead_letters(stream)):
            return
        letters = erased_as_in(path, dead_letters.read_dead_letters(stream))
        with writing_atomically(path) as file:
            reasons = dead_letters.commonest_reasons(_copied(letters, file))
        topic = f" and in the topic {stream.topic(DEAD_LETTERS)}" if config.log.brokers else ""
    each = "Each is" if count <= dead_letters.KEPT else f"The last {dead_letters.KEPT:,} are"
    sentence = (
        f"Records that could not be used: {count:,}. Commonest reasons: {reasons}. {each} in "
        f"{path}{topic}, with its place and reason."
    )
    results.print(printable(sentence), style="yellow", soft_wrap=True)


def _copied(letters: Iterable[Note], file: BinaryIO) -> Iterator[str]:
    for letter in letters:
        file.write(json.dumps(letter).encode() + b"\n")
        yield letter["reason"]
