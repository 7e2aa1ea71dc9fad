"""Opens a run that lives in a bucket, from a folder that may be new to it."""

import logging
from pathlib import Path

from ...streams.errors import InputError
from ...streams.run.folder import RunFolder, identity_of
from ...streams.run.in_bucket import BucketRun
from ...streams.storage.bucket import BucketPath
from ..config.fixed_keys import as_stored, differences, hold_to, other_config
from ..config.loading import build_config
from ..config.sections import Config

_log = logging.getLogger(__name__)


def join_run(config: Config, known: RunFolder | None) -> RunFolder:
    """A new folder is tied to the run last, so one that is refused can still serve another."""
    assert config.out is not None
    root, table = BucketPath(str(config.storage.url), config.storage.endpoint), as_stored(config)
    run = BucketRun.open(root)
    if known and (run is None or run.id != known.id):
        holds = f"another run ({run.id})" if run else "no run"
        raise InputError(
            f"the folder {known.path} belongs to run {known.id}, but {root} holds {holds}. Correct "
            "[storage], restore the bucket, or choose a new folder with --out."
        )
    identity = identity_of(config.out)
    run = run or BucketRun.create(root, table, identity)
    pinned = _config_of(run, config.out)
    if not known and run.maker != identity:
        if not pinned.log.brokers:
            raise InputError(
                f"the run in {root} has an embedded log, which lies in the folder that it began "
                "in. Use that folder as --out. For a folder each, start a new run with another "
                "storage.url, and name Kafka's brokers as log.brokers."
            )
        _log.info("%s joins run %s in %s.", config.out, run.id, root)
    folder = run.folder(config.out, table)
    hold_to(pinned, config, folder, lambda: run.pin(table))
    return folder if folder == known else folder.pin(table)


def check_still_pinned(config: Config, folder: RunFolder) -> None:
    """Another process may have changed the config between this one's opening and its claim."""
    run = BucketRun.open(bucket) if (bucket := folder.bucket) else None
    if run and (changed := differences(_config_of(run, folder.path), config)):
        raise other_config(folder, changed)


def _config_of(run: BucketRun, out: Path) -> Config:
    return build_config(run.config | {"out": out})
