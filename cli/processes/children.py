"""What the processes that a command starts have in common: how they begin, and how they end."""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection

_SAFE_PATH, _OURS = "PYTHONSAFEPATH", "privdrift"


@contextmanager
def starting_children() -> Iterator[None]:
    """Those that start within ignore Ctrl-C, which so reaches the command alone.

    They also begin without the working directory on their path, where a user's `signal.py` would
    pass for the standard library's.
    """
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ.setdefault(_SAFE_PATH, _OURS)
    try:
        yield
    finally:
        _forget_safe_path()
        signal.signal(signal.SIGINT, handler)


def _forget_safe_path() -> None:
    """Or it would reach any script that a user's own code starts."""
    if os.environ.get(_SAFE_PATH) == _OURS:
        del os.environ[_SAFE_PATH]


def end_with_parent() -> None:
    """For a child to call first. An orphan would keep its folder locked."""
    _forget_safe_path()

    def follow() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=follow, daemon=True).start()


def speaking_through(pipe: Connection, level: int) -> Callable[[object], None]:
    """How any thread of a child tells its parent. Its log goes as `("log", level, text)`."""
    lock, logger = threading.Lock(), logging.getLogger("privdrift")

    def say(message: object) -> None:
        with lock:
            pipe.send(message)

    class Forward(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            say(("log", record.levelno, record.getMessage()))

    logger.addHandler(Forward(level))
    logger.setLevel(level)
    return say


def cause_of_death(status: int) -> str:
    """
    >>> cause_of_death(3)
    'exited with status 3'
    """
    if status > 0:
        return f"exited with status {status}"
    memory = ", perhaps for lack of memory" if -status == signal.SIGKILL else ""
    return f"was ended by signal {-status} ({signal.strsignal(-status)}){memory}"
