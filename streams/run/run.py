"""What every process of a run must agree on."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..holdout import Holdout
from ..log.interface import Log
from ..log.settings import LogSettings
from ..log.sqlite import SqliteLog
from ..storage.lease import Lease
from ..transport.stream import DEAD_LETTERS, EVALUATION, RECORDS, SNAPSHOTS, WINDOWS, Stream
from ..transport.windows import WindowSettings
from .folder import RunFolder


@dataclass(frozen=True)
class Run:
    folder: RunFolder
    log: LogSettings
    holdout: Holdout
    window: WindowSettings
    keeps_records: bool = False
    """For an outside trainer, which may publish a model long after it read the records."""
    lease: Lease | None = None
    """On this process's job, in a run with a bucket."""

    @contextmanager
    def connect(self, cancelled: threading.Event | None = None) -> Iterator[Stream]:
        """Open the log, making the run's topics if need be. `cancelled` ends any wait on it."""
        with closing(open_log(self.log, self.folder.path, self.lease)) as log:
            run, partitions = self.folder.id, self.log.partitions
            prefix = self.log.prefix or f"privdrift-{run}"
            stream = Stream(log, run, prefix, partitions, cancelled or threading.Event())
            log.create(stream.topic(RECORDS), partitions, keep_forever=self.keeps_records)
            # A restart reads these from any point of the past. Snapshots has one partition for
            # the learner and one for its references.
            for name, count in ((EVALUATION, 1), (WINDOWS, 1), (SNAPSHOTS, 2), (DEAD_LETTERS, 1)):
                log.create(stream.topic(name), count, keep_forever=True)
            yield stream


def open_log(settings: LogSettings, folder: Path, lease: Lease | None = None) -> Log:
    """Kafka if the settings name brokers, else the file `log.sqlite` in `folder`."""
    if settings.brokers is not None:
        from ..log.kafka.log import KafkaLog, LeasedLog

        if lease is not None:
            return LeasedLog(settings, lease)
        return KafkaLog(settings, known=RunFolder.exists(folder))
    return SqliteLog(folder / "log.sqlite")
