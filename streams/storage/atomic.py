"""Writes that survive a crash whole or not at all, and that only the owner can read."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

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
    with _durably(path) as file:
        file.write(content)


def write_atomically(path: Path, content: bytes) -> None:
    with writing_atomically(path) as file:
        file.write(content)


@contextmanager
def writing_atomically(path: Path) -> Iterator[BinaryIO]:
    """A file has one draft, so what a kill leaves goes with the next write."""
    draft = path.with_name(f".{path.name}.draft")
    with _made_anew(draft):
        with _durably(draft) as file:
            yield file
        draft.replace(path)
    sync_folder(path.parent)


def make_folder(path: Path) -> None:
    """Durably, unless it is there."""
    if not path.exists():
        path.mkdir(exist_ok=True)
        sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    """Make a folder's new and renamed entries durable, where the system can open a folder."""
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def _durably(path: Path) -> Iterator[BinaryIO]:
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def _made_anew(draft: Path) -> Iterator[None]:
    """Writers take turns. Only the one that has locked a draft may rename or remove it."""
    try:
        import fcntl
    except ImportError:  # Windows, where a draft that another writer has open cannot be removed
        draft.unlink(missing_ok=True)
        draft.touch(0o600, exist_ok=False)
        yield
        return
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
