"""What a snapshot says of itself, and how that is stored."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

from ...streams.formats import Format
from ...streams.storage.checksums import dump_sealed, load_sealed, seal
from ..interfaces import PICKLE, WEIGHTS
from .client_parts import own_models

FORMAT = Format()
_NAME = re.compile(r"\w[\w.-]{0,199}", re.ASCII)
_SHA256 = re.compile(r"[0-9a-f]{64}")
_PARTITION = re.compile(r"[0-9]{1,9}")


@dataclass(frozen=True)
class Manifest:
    number: int
    window: int
    epoch: int
    epochs: int
    position: dict[str, int]
    """For each partition, the offset up to which the window reaches."""
    records: int
    """Records of every role up to the window's end."""
    losses: dict[str, float | None]
    """Each model's mean training loss in this epoch."""
    time: str
    checksums: dict[str, str] = field(default_factory=dict)
    """SHA-256 of each file."""
    facts: dict[str, dict[str, Any]] = field(default_factory=dict)
    """What each model's learner had to tell."""

    @property
    def end_of_window(self) -> bool:
        return self.epoch == self.epochs

    def holding(self, files: Mapping[str, bytes]) -> "Manifest":
        checksums = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        return replace(self, checksums=checksums)

    def end_of(self, window: int) -> int:
        """The number of the last snapshot of an earlier window."""
        # Not `epochs`, which is fewer where a spent DP budget cut this window short.
        return window * ((self.number - self.epoch) // (self.window - 1))

    def model_file(self, model: str) -> str:
        """The file that a `Model` loads. How it is read depends on the config, not on its name."""
        others = (f"{model}.{part}" for part in (PICKLE, "onnx"))
        return next((name for name in others if name in self.checksums), f"{model}.{WEIGHTS}")

    def client_files(self, model: str) -> dict[int, str]:
        """By client, its own model before this round's averaging, which a `Model` loads too.

        Only with `federation.keep_models`, and only for the clients that were averaged.
        """
        return own_models(self.checksums, f"{model}.")

    def dump(self) -> bytes:
        return dump_sealed(asdict(self), FORMAT, indent=2)

    @staticmethod
    def parse(content: bytes, place: str) -> "Manifest":
        """Raises `InputError` for a newer format, and a plain `ValueError` for damage."""
        if _only_the_version_changed(content):
            raise ValueError("its checksum does not match")
        stored = load_sealed(content, FORMAT, place)
        if stored.keys() != {each.name for each in fields(Manifest)}:
            raise ValueError("it has other fields than a manifest")
        manifest = Manifest(**stored)
        if wrong := [name for name, sound in _soundness(manifest).items() if not sound]:
            raise ValueError(f"its field {wrong[0]!r} has an impossible value")
        return manifest


def _only_the_version_changed(content: bytes) -> bool:
    """Then it is damage, and no reason to ask for an upgrade."""
    try:
        stored = json.loads(content)
        checksum, others = stored.pop("checksum"), {*range(1, FORMAT.version + 1)}
        others.discard(stored["format"])
        return any(seal(stored | {"format": each})["checksum"] == checksum for each in others)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return False


def _soundness(m: Manifest) -> dict[str, bool]:
    def count(value: Any, least: int = 0) -> bool:
        return type(value) is int and least <= value < 2**63

    def table(value: Any, keys: re.Pattern[str], sound: Any) -> bool:
        return type(value) is dict and all(keys.fullmatch(k) and sound(v) for k, v in value.items())

    return {
        "number": count(m.number, 1),
        "window": count(m.window, 1),
        "epoch": count(m.epoch, 1),
        "epochs": count(m.epoch) and count(m.epochs, m.epoch),
        "position": table(m.position, _PARTITION, count),
        "records": count(m.records),
        "losses": table(m.losses, _NAME, lambda loss: loss is None or type(loss) in (int, float)),
        "time": type(m.time) is str,
        # A name is never a path, so no manifest reaches out of its snapshot.
        "checksums": table(m.checksums, _NAME, lambda s: type(s) is str and _SHA256.fullmatch(s)),
        "facts": table(m.facts, _NAME, lambda facts: type(facts) is dict),
    }
