"""The private folder of a run: its identity, its keys, its settings and its locks."""

import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from .errors import InputError, check_format
from .files import write_atomically
from .seeds import derive_key

FORMAT = 1
_FILE = "run.json"
_LOCKS = "locks"


@dataclass(frozen=True)
class RunFolder:
    path: Path
    id: str
    key: bytes
    """Roles and all shuffling derive from it."""
    signing_key: bytes
    config: dict[str, Any]
    """The config that the run was made with."""

    @staticmethod
    def exists(path: Path) -> bool:
        return (path / _FILE).is_file()

    @staticmethod
    def open(path: Path) -> "RunFolder":
        file = path / _FILE
        if not file.is_file():
            raise InputError(
                f"{path} is not a run folder: it has no {_FILE}. Name the folder that a run's "
                "--out named."
            )
        try:
            stored = json.loads(file.read_bytes())
            check_format(stored["format"], FORMAT, str(file))
            keys = bytes.fromhex(stored["key"]), bytes.fromhex(stored["signing_key"])
            return RunFolder(path, stored["id"], *keys, stored["config"])
        except InputError:
            raise
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"cannot read {file}: {error}. Restore it from a backup.") from error

    @staticmethod
    def create(path: Path, config: dict[str, Any], seed: int | None) -> "RunFolder":
        """Make the folder, or open it if another process was first."""
        try:
            ours = (path / _LOCKS).exists() or RunFolder.exists(path)
            if path.exists() and not ours and any(path.iterdir()):
                raise InputError(
                    f"{path} holds other files and is not a run folder. Choose a new or empty "
                    "folder with --out."
                )
            (path / _LOCKS).mkdir(parents=True, exist_ok=True)
            path.chmod(0o700)
            with FileLock(path / _LOCKS / "create"):
                if not RunFolder.exists(path):
                    key = secrets.token_bytes(32) if seed is None else derive_key(b"seed", seed)
                    RunFolder(path, secrets.token_hex(6), key, secrets.token_bytes(32), {}).pin(
                        config
                    )
        except OSError as error:
            raise InputError(
                f"cannot make the run folder {path}: {error.strerror}. Choose another with --out."
            ) from error
        return RunFolder.open(path)

    def pin(self, config: dict[str, Any]) -> "RunFolder":
        """Store `config` as the one that the run goes by."""
        stored = {"format": FORMAT, "id": self.id, "key": self.key.hex()}
        stored |= {"signing_key": self.signing_key.hex(), "config": config}
        write_atomically(self.path / _FILE, json.dumps(stored, indent=2).encode())
        return replace(self, config=config)

    @contextmanager
    def claim(self, job: str) -> Iterator[None]:
        """Be the only process that does `job`. The system frees the claim if the process dies."""
        (self.path / _LOCKS).mkdir(exist_ok=True)
        lock = FileLock(self.path / _LOCKS / job)
        try:
            lock.acquire(timeout=0.5)
        except Timeout:
            raise InputError(
                f"the run folder {self.path} is in use by another process ({job}). Stop that one, "
                "or choose another folder with --out."
            ) from None
        try:
            yield
        finally:
            lock.release()
