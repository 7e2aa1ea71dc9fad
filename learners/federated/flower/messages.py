"""What passes between the learner and a node: a little JSON, and a model as safetensors."""

import hashlib
import json
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

from ....streams.formats import Format
from ....streams.run.folder import HOSTS_OWN
from ....streams.storage.checksums import dump_sealed, load_sealed
from ...recipe import Recipe

FORMAT = Format()
_SERVERS_OWN = {"learner.weights"} | {
    f"federation.{key}" for key in ("min_clients", "keep_models", "timeout", "superlink")
}


@dataclass(frozen=True)
class NodeMessage:
    head: dict[str, Any]
    weights: bytes = b""

    def label(self) -> str:
        """The head as it travels between hosts, with a checksum of itself and of the weights."""
        fields = {"head": self.head, "weights": hashlib.sha256(self.weights).hexdigest()}
        return dump_sealed(fields, FORMAT).decode()

    @staticmethod
    def labelled(label: str, weights: bytes) -> "NodeMessage":
        """Raises `InputError` for a newer format, and a plain `ValueError` for damage."""
        fields = load_sealed(label, FORMAT, "it")
        if fields.get("weights") != hashlib.sha256(weights).hexdigest():
            raise ValueError("its weights do not match their checksum")
        return NodeMessage(fields["head"], weights)

    def send(self, pipe: Connection) -> None:
        """As bytes, since a connection's own `send` pickles."""
        pipe.send_bytes(json.dumps(self.head).encode())
        pipe.send_bytes(self.weights)

    @staticmethod
    def receive(pipe: Connection) -> "NodeMessage":
        return NodeMessage(json.loads(pipe.recv_bytes()), pipe.recv_bytes())


def fingerprint(recipe: Recipe) -> str:
    """Of the settings that the learner and every node must agree on.

    A node keeps its state only while this stays the same, so a key that a later release adds must
    not change it: defaults are left out.
    """
    stated = {
        f"{name}.{key}": value
        for name, section in vars(recipe).items()
        for key, value in section.model_dump(mode="json", exclude_defaults=True).items()
        if f"{name}.{key}" not in HOSTS_OWN | _SERVERS_OWN
    }
    return hashlib.sha256(json.dumps(stated, sort_keys=True).encode()).hexdigest()
