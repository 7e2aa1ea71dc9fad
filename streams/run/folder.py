"""The private folder of a run: its identity, its keys, its settings and its locks."""

import json
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ..errors import InputError
from ..formats import Format
from ..seeds import derive_key
from ..storage.atomic import write_atomically
from ..storage.bucket import BucketPath
from ..storage.checksums import naming_damage, seal, unseal
from ..storage.lease import Lease
from ..storage.settings import StorageSettings

FORMAT = Format()
_FILE = "run.json"
_LOCKS = "locks"
_LEASED = ("replay", "learner", "references", "monitor")
"""With a bucket, the jobs that are claimed there too. Any other concerns this folder alone."""
_KEY_BYTES = 32
_HOST = "host"
"""The part of the file that no checksum covers, so that a Flower node's copy can be edited."""
HOSTS_OWN = frozenset(
    {f"learner.{key}" for key in ("device", "precision", "compile", "threads")}
    | {"learner.cuda_graph", "learner.channels_last"}
    | {"log.brokers", "log.security_protocol"}
    | {f"log.sasl_{key}" for key in ("mechanism", "username", "token_url", "scope")}
    | {f"log.ssl_{key}" for key in ("cafile", "certfile", "keyfile", "check_hostname")}
)
"""The config keys that may differ from host to host, and so from one start to the next."""


@dataclass(frozen=True)
class RunFolder:
    path: Path
    id: str
    key: bytes = field(repr=False)
    """Roles and all shuffling derive from it."""
    signing_key: bytes = field(repr=False)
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
        with naming_damage(file, "Restore it from a backup.", InputError):
            stored = _parsed(file)
            keys = bytes.fromhex(stored["key"]), bytes.fromhex(stored["signing_key"])
            if {len(key) for key in keys} != {_KEY_BYTES}:
                raise ValueError("a key has the wrong length")
            if not re.fullmatch("[0-9a-f]+", stored["id"]):
                raise ValueError("the run's id is not one")
            _bucket(stored["config"])
            return RunFolder(path, stored["id"], *keys, stored["config"])

    @staticmethod
    def create(path: Path, config: dict[str, Any], seed: int | None) -> "RunFolder":
        """Make the folder, or open it if another process was first."""
        with _making(path):
            if not RunFolder.exists(path):
                key, signing_key = (secrets.token_bytes(_KEY_BYTES) for _ in range(2))
                new = RunFolder(path, secrets.token_hex(6), role_key(seed, key), signing_key, {})
                new.pin(config)
        return RunFolder.open(path)

    @property
    def bucket(self) -> BucketPath | None:
        """Where the run keeps what its processes share, if not in this folder."""
        return _bucket(self.config)

    def pin(self, config: dict[str, Any]) -> "RunFolder":
        """Store `config` as the one that this folder goes by."""
        stored = {"id": self.id, "key": self.key.hex(), "signing_key": self.signing_key.hex()}
        write_atomically(self.path / _FILE, _dumped(stored, config))
        return replace(self, config=config)

    @contextmanager
    def claim(self, job: str) -> Iterator[Lease | None]:
        """Be the only process that does `job`. The system frees the claim if the process dies."""
        (self.path / _LOCKS).mkdir(exist_ok=True)
        try:
            locked = FileLock(self.path / _LOCKS / job).acquire(timeout=0.5)
        except Timeout:
            raise InputError(
                f"the run folder {self.path} is in use by another process ({job}). Stop that one, "
                "or choose another folder with --out."
            ) from None
        with locked:
            leased = nullcontext()
            if job in _LEASED and (bucket := self.bucket):
                leased = Lease(bucket, job, identity_of(self.path)).holding(self.path)
            with leased as lease:
                yield lease


def role_key(seed: int | None, secret: bytes) -> bytes:
    return secret if seed is None else derive_key(b"seed", seed)


def bucket_of(path: Path) -> BucketPath | None:
    """That of the run folder at `path`, if it is one and has one."""
    return RunFolder.open(path).bucket if RunFolder.exists(path) else None


def identity_of(path: Path) -> str:
    """Tells a folder from every other, its copies too. Makes the folder if need be."""
    file = path / _LOCKS / "identity"
    with _making(path):
        if not file.exists():
            write_atomically(file, secrets.token_bytes(16))
        return derive_key(file.read_bytes(), file.stat().st_ino).hex()[:16]


@contextmanager
def _making(path: Path) -> Iterator[None]:
    try:
        # The entries are listed first, since another process may be making the folder meanwhile.
        filled = path.exists() and any(path.iterdir())
        if filled and not ((path / _LOCKS).exists() or RunFolder.exists(path)):
            raise InputError(
                f"{path} holds other files and is not a run folder. Choose a new or empty "
                "folder with --out."
            )
        (path / _LOCKS).mkdir(parents=True, exist_ok=True)
        path.chmod(0o700)
        with FileLock(path / _LOCKS / "create"):
            yield
    except OSError as error:
        raise InputError(
            f"cannot make the run folder {path}: {error.strerror}. Choose another with --out."
        ) from error


def _dumped(fields: dict[str, Any], config: dict[str, Any]) -> bytes:
    shared, host = json.loads(json.dumps(config)), {}
    for name, section in shared.items():
        for key in list(section) if isinstance(section, dict) else ():
            if f"{name}.{key}" in HOSTS_OWN:
                host[f"{name}.{key}"] = section.pop(key)
    sealed = seal(FORMAT.write(fields | {"config": shared}))
    return json.dumps({_HOST: host} | sealed, indent=2).encode()


def _parsed(file: Path) -> dict[str, Any]:
    stored = json.loads(file.read_bytes())
    host = stored.pop(_HOST, None)
    fields = unseal(stored, FORMAT, str(file))
    if not isinstance(host, dict):
        raise ValueError(f"its part {_HOST!r} is missing")
    for key, value in host.items():
        if key not in HOSTS_OWN:
            raise ValueError(f"{key!r} cannot differ from host to host")
        section, _, name = key.partition(".")
        fields["config"][section][name] = value
    return FORMAT.read(fields, str(file))


def _bucket(config: dict[str, Any]) -> BucketPath | None:
    if not (storage := config.get("storage")) or storage["url"] is None:
        return None

    settings = StorageSettings.model_validate(storage)
    return BucketPath(str(settings.url), settings.endpoint)
