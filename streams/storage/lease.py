"""Keeps a job to one process across machines, by conditional writes to one object in the bucket.

No clocks are compared: a holder is dead once its object has stayed the same for a whole term.
"""

import logging
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field

from ..errors import InputError, Outage, RunError
from ..formats import Format
from .bucket import BucketPath, Stored
from .checksums import dump_sealed, load_sealed

FORMAT = Format()
TERM_SECONDS = 60.0
_BEATS = 6
_PARTING_SECONDS = 5.0
_held: dict[tuple[Path, str], "Lease"] = {}
_log = logging.getLogger(__name__)


class _Write(BaseModel):
    name: Annotated[str, Field(pattern=r"^([a-z]+/)*[a-z0-9-]+\.json$")]
    text: str
    replaces: str | None


class _State(BaseModel):
    folder: str = ""
    claim: str = ""
    """Tells this process from an earlier one in the same folder."""
    beat: int = 0
    term: Annotated[float, Field(gt=0, le=3600)]
    released: bool = False
    decided: _Write | None = None
    """A write that is committed, and that whoever holds the lease must carry out."""


class Lease:
    def __init__(self, root: BucketPath, job: str, folder: str) -> None:
        self._root, self._job, self._file = root, job, root / "leases" / f"{job}.json"
        self._state = _State(folder=folder, claim=secrets.token_hex(8), term=TERM_SECONDS)
        self._tag: str | None = None
        self._renewed = 0.0, 0.0
        self._lock, self._lost = threading.Lock(), False
        self.moved = False
        """Whether the job was last done in another folder."""

    @contextmanager
    def holding(self, folder: Path) -> Iterator["Lease"]:
        """The caller has `folder`'s own lock, so an earlier holder from there is known dead."""
        self._take()
        parting, key = threading.Event(), (folder.resolve(), self._job)
        heart = threading.Thread(target=self._beat, args=(parting,), daemon=True)
        heart.start()
        _held[key] = self
        try:
            self._carry_out()
            yield self
        finally:
            del _held[key]
            parting.set()
            heart.join(_PARTING_SECONDS)

    def check(self) -> None:
        """Stop if another process is known to have taken over. This costs no request."""
        if self._lost:
            raise Outage(
                f"this process has lost its job ({self._job}) in {self._root}: it was silent for "
                "too long, and another took over. Let that one go on; if there is none, run the "
                "command again."
            )

    def confirm(self) -> None:
        """Return only if no other process can take over for half a term."""
        self.check()
        # The monotonic clock stands still while a machine is suspended.
        silence = max(now - then for now, then in zip(_clocks(), self._renewed, strict=True))
        if silence > self._state.term / 2:
            with self._lock:
                self._renew(self._file)

    def write(self, name: str, text: str) -> None:
        """Write a small object below the root, or fail if another process has taken over."""
        self._carry_out()
        found = (self._root / name).get()
        with self._lock:
            # 1. Decide. This and a takeover change the same object, so only one can be first.
            self._state.decided = _Write(name=name, text=text, replaces=found and found.tag)
            self._renew(self._file)
        # 2. Write. After a crash before this, the next holder does it.
        self._carry_out()

    def _carry_out(self) -> None:
        if write := self._state.decided:
            # With a condition, or a holder that woke up here would undo its successor's work.
            (self._root / write.name).swap(write.text.encode(), write.replaces)
            self._state.decided = None

    def _take(self) -> None:
        watched, since = None, 0.0
        while True:
            found = self._file.get()
            before = self._parsed(found) if found else self._state
            self.moved = before.folder != self._state.folder
            if found and self.moved and not before.released:
                if watched is None:
                    watched, since = found.tag, time.monotonic()
                    _log.info("Waiting up to %g s for the job's last holder.", before.term)
                elif found.tag != watched:
                    raise InputError(
                        f"the run in {self._root} is in use by another process ({self._job}). Stop "
                        "that one, or start a new run with another storage.url."
                    )
                if time.monotonic() - since < before.term:
                    time.sleep(before.term / 60)
                    continue
            self._state.decided, self._tag = before.decided, found and found.tag
            if self._swap(self._file):
                return

    def _beat(self, parting: threading.Event) -> None:
        hasty = replace(self._file, patient=False)
        while not self._state.released:
            stop = parting.wait(self._state.term / _BEATS)
            # A fault is for the job's own next request to meet.
            with self._lock, suppress(RunError, InputError):
                self._state.released = stop
                self._renew(hasty)

    def _renew(self, file: BucketPath) -> None:
        while not self._lost and not self._swap(file):
            # The last write may have arrived without its confirmation.
            found = file.get()
            self._lost = not found or self._parsed(found).claim != self._state.claim
            self._tag = found and found.tag
        self.check()

    def _swap(self, file: BucketPath) -> bool:
        began = _clocks()
        self._state.beat += 1
        if tag := file.swap(dump_sealed(self._state.model_dump(), FORMAT), self._tag):
            self._tag, self._renewed = tag, began
        return tag is not None

    def _parsed(self, found: Stored) -> _State:
        try:
            return _State.model_validate(load_sealed(found.content, FORMAT, str(self._file)))
        except InputError:
            raise
        except ValueError:  # damaged, so it may be anyone's
            return _State(term=TERM_SECONDS)


def held(folder: Path, *jobs: str) -> Lease:
    """The lease that this process has claimed through `folder` for one of `jobs`."""
    for job in jobs:
        if lease := _held.get((folder.resolve(), job)):
            return lease
    raise RunError(f"only the process that has claimed the job ({jobs[0]}) may change the bucket.")


def _clocks() -> tuple[float, float]:
    return time.monotonic(), time.time()
