"""What a run's SQLite files share: how they are opened and scrubbed, and how faults are told."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from ..errors import Outage, RunError
from ..formats import Format

LOCK_SECONDS = 60
_SCRUB_LOCK_SECONDS = 10
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")


def open_private(
    path: Path, prepare: Callable[[sqlite3.Connection], object], **options: Any
) -> sqlite3.Connection:
    """Makes the file if there is none, for its owner alone. `options` are `sqlite3.connect`'s."""
    # Never open an existing file: closing it would drop this process's locks on it.
    with suppress(FileExistsError):
        path.touch(mode=0o600, exist_ok=False)
    db = sqlite3.connect(path, timeout=LOCK_SECONDS, **options)
    try:
        prepare(db)
    except BaseException:
        db.close()
        raise
    return db


def has_format(db: sqlite3.Connection, format: Format, what: str) -> bool:
    """Whether the file states a version. A newer one is refused, and an older one upgraded.

    The upgrades get the connection and return it. They share one transaction: the caller's, if any.
    """
    version = db.execute("PRAGMA user_version").fetchone()[0]
    if version in (0, format.version):
        return bool(version)
    format.check(version, what)
    if not db.in_transaction:
        with db:
            db.execute("BEGIN IMMEDIATE")
            return has_format(db, format, what)  # another process may have been first
    format.upgraded(db, version, what).execute(f"PRAGMA user_version = {format.version}")
    return True


@contextmanager
def naming_faults(what: str, remedy: str) -> Iterator[None]:
    """Around nothing but the use of a file. `remedy` is for damage."""
    try:
        yield
    except (sqlite3.Error, OSError, UnicodeDecodeError) as error:
        raise fault_of(what, remedy, error) from error


def fault_of(what: str, remedy: str, error: Exception) -> RunError:
    # That is how Python fails on SQLite's complaint about a garbled name.
    cause = "a name in it is garbled" if isinstance(error, UnicodeDecodeError) else error
    name = getattr(error, "sqlite_errorname", None) or "SQLITE_CORRUPT"
    if isinstance(error, OSError) or not name.startswith(_DAMAGE):
        return Outage(
            f"cannot use {what}: {cause}. Check that its folder is writable, on a local disk and "
            "not full."
        )
    return RunError(f"cannot use {what}, which is damaged: {cause}. {remedy}")


@contextmanager
def scrubbing(path: Path) -> Iterator[sqlite3.Connection]:
    """One transaction that leaves none of the old bytes in the file.

    The file is then rebuilt, since free pages keep rows that were deleted long ago.
    """
    try:
        db = sqlite3.connect(path, timeout=_SCRUB_LOCK_SECONDS, isolation_level=None)
        with closing(db):
            db.execute("PRAGMA secure_delete = ON")
            with db:
                db.execute("BEGIN IMMEDIATE")
                yield db
            db.execute("VACUUM")
            busy = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
    except sqlite3.Error as error:
        raise RunError(
            f"cannot finish erasing in {path}: {error}. It needs twice that file's size in free "
            "room. Mend the cause and run the command again."
        ) from error
    if busy:
        raise RunError(
            f"cannot finish erasing in {path}: another process is reading it. Stop that one, and "
            "run the command again."
        )
