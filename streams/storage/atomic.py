"""Writes that survive a crash whole or not at all, and that only the owner can read."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import RunError


@contextmanager
def naming_a_full_disk(folder: Path) -> Iterator[None]:
    """For the writes that have no message of their own."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise RunError(
            f"cannot write {error.filename or f'in {folder}'}: {error.strerror}. Nothing is lost; "
            "make room and run the command again."
        ) from error


def write_durably(path: Path, content: bytes) -> None:
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def sync_folder(path: Path) -> None:
    """Make a folder's new and renamed entries durable."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_atomically(path: Path, content: bytes) -> None:
    """A file has one draft, so what a kill leaves goes with the next write."""
    draft = path.with_name(f".{path.name}.draft")
    with _made_anew(draft):
        write_durably(draft, content)
        draft.replace(path)
    sync_folder(path.parent)


@contextmanager
def _made_anew(draft: Path) -> Iterator[None]:
    """Writers take turns. Only the one that has locked a draft may rename or remove it."""
    import fcntl  # here, so that commands which write nothing need no POSIX system

    while True:
        try:
            descriptor, left = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), False
        except FileExistsError:
            try:
                descriptor, left = os.open(draft, os.O_WRONLY | os.O_NOFOLLOW), True
            except FileNotFoundError:
                continue
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            try:
                if not left and _lies_at(descriptor, draft):
                    yield
                    return
            finally:
                if _lies_at(descriptor, draft):
                    draft.unlink()
        finally:
            os.close(descriptor)


def _lies_at(descriptor: int, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), path.lstat())
    except FileNotFoundError:
        return False
