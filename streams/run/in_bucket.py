"""A run's identity and config in its bucket. The keys are not there: they derive from a secret."""

import hashlib
import hmac
import json
import os
import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import InputError, RunError
from ..formats import Format
from ..seeds import derive_key
from ..storage.bucket import BucketPath, Stored
from ..storage.checksums import dump_sealed, load_sealed, naming_damage, unseal
from .folder import RunFolder, role_key

FORMAT = Format()
SECRET = "PRIVDRIFT_RUN_SECRET"
_SHORTEST = 32
_FILE = "run.json"


@dataclass(frozen=True)
class BucketRun:
    root: BucketPath
    id: str
    salt: str
    maker: str
    """The identity of the folder whose process was first."""
    config: dict[str, Any]
    master: bytes
    tag: str | None

    def __repr__(self) -> str:
        return f"BucketRun({self.root}, {self.id})"

    @staticmethod
    def open(root: BucketPath) -> "BucketRun | None":
        secret = _secret()
        found = (root / _FILE).get()
        return found and _parsed(root, found, secret)

    @staticmethod
    def create(root: BucketPath, config: dict[str, Any], maker: str) -> "BucketRun":
        """Make the run, or open it if another process was first."""
        # In this order, since a process that is first writes the run before anything else.
        if any(name != "trial" for name in root.names()) and not (root / _FILE).exists():
            raise InputError(
                f"{root} holds other objects and no {_FILE}. Choose an unused prefix as "
                f"storage.url, or restore the run's {_FILE} there."
            )
        (root / "trial").check_conditional_writes()
        salt = secrets.token_hex(16)
        new = BucketRun(root, secrets.token_hex(6), salt, maker, {}, _master(_secret(), salt), None)
        new._put(config)
        if (made := BucketRun.open(root)) is None:
            raise RunError(f"{root / _FILE} was written and is not there. Run the command again.")
        return made

    def pin(self, config: dict[str, Any]) -> None:
        """Store `config` as the one that the run goes by."""
        if not self._put(config):
            raise RunError(
                f"another process changed the config in {self.root} at the same moment. Give "
                "every process the same config, and run the command again."
            )

    def folder(self, path: Path, config: dict[str, Any]) -> RunFolder:
        """This run as a process with `config` sees it from `path`. Nothing is written."""
        key = role_key(self.config.get("seed"), derive_key(self.master, "roles"))
        return RunFolder(path, self.id, key, derive_key(self.master, "signing"), config)

    def _put(self, config: dict[str, Any]) -> bool:
        fields = {"id": self.id, "salt": self.salt, "maker": self.maker}
        fields |= {"check": _check(self.master), "config": _masked(config, self.master)}
        fields["signature"] = _signature(fields, self.master)
        return bool((self.root / _FILE).swap(dump_sealed(fields, FORMAT, indent=2), self.tag))


def run_id_in(root: BucketPath) -> str | None:
    """For a command without the secret, so the signature is not checked."""
    found = (file := root / _FILE).get()
    with naming_damage(file, "Restore it from a backup.", InputError):
        return found and load_sealed(found.content, FORMAT, str(file))["id"]


def _parsed(root: BucketPath, found: Stored, secret: bytes) -> BucketRun:
    file = root / _FILE
    with naming_damage(file, "Restore it from a backup.", InputError):
        fields = unseal(found.content, FORMAT, str(file))
        version = fields.pop("format")
        signature, master = fields.pop("signature"), _master(secret, fields["salt"])
        if not hmac.compare_digest(fields["check"], _check(master)):
            raise InputError(
                f"{SECRET} is not the secret that the run in {root} was made with. Set that one, "
                "or start a new run with another storage.url."
            )
        if not hmac.compare_digest(signature, _signature(fields, master)):
            raise InputError(
                f"{file} was changed by someone without the run's secret. Restore it from a backup."
            )
        fields["config"] = _masked(fields["config"], master)
        fields = FORMAT.upgraded(fields, version, str(file))
        names = fields["id"], fields["salt"], fields["maker"]
        return BucketRun(root, *names, fields["config"], master, found.tag)


def _secret() -> bytes:
    # A secret that is kept in a file often gains a line end.
    secret = os.environ.get(SECRET, "").strip()
    if len(secret) < _SHORTEST:
        fault = f"has fewer than {_SHORTEST} characters" if secret else "is not set"
        raise InputError(
            f"a run in a bucket derives its keys from {SECRET}, which {fault}. Make one with "
            "`openssl rand -hex 32`, and give every process the same."
        )
    return os.fsencode(secret)


def _master(secret: bytes, salt: str) -> bytes:
    """Slow on purpose, since whoever reads the bucket can try guesses against the check value."""
    return hashlib.scrypt(secret, salt=bytes.fromhex(salt), n=2**14, r=8, p=1, dklen=32)


def _check(master: bytes) -> str:
    return derive_key(master, "check").hex()


def _signature(fields: dict[str, Any], master: bytes) -> str:
    return derive_key(master, "signature", json.dumps(fields, sort_keys=True)).hex()


def _masked(table: dict[str, Any], master: bytes, *section: str) -> dict[str, Any]:
    """Hides the seeds, which would give the roles and the DP noise away. Twice gives them back."""
    masked = {}
    for key, value in table.items():
        if isinstance(value, dict):
            value = _masked(value, master, *section, key)
        elif key == "seed" and value is not None:
            value ^= int.from_bytes(derive_key(master, "mask", *section))
        masked[key] = value
    return masked
