"""Rounds through Flower: whom to send an order, how long to wait, and whom to leave out."""

import logging
import math
import time
from collections.abc import Iterator, Mapping
from dataclasses import asdict

from safetensors import SafetensorError

from ....streams.batch import Batch
from ....streams.errors import InputError, RunError
from ....streams.run.folder import RunFolder
from ...networks.network import Network
from ...recipe import Recipe
from ..rounds import Reply, Round, divergence, failure
from .messages import NodeMessage, fingerprint
from .relay import Relay

_PAUSE = 0.5
_REMIND_AFTER = 60
_log = logging.getLogger(__name__)


class Flower:
    """A node is unknown until its first reply says which client it is, so it gets any order."""

    def __init__(self, recipe: Recipe, folder: RunFolder, name: str, scratch: Network) -> None:
        self._settings, self._folder, self._scratch = recipe.federation, folder, scratch
        self._head = {"run": folder.id, "model": name, "recipe": fingerprint(recipe)}
        self._relay: Relay | None = None
        self._starting_until = math.inf
        self._met: set[int] = set()
        self._client_of: dict[int, int] = {}
        self._home_of: dict[int, str] = {}
        self._busy: set[int] = set()
        self._late: set[int] = set()
        """Nodes that let a deadline pass. Until they answer, no round waits for them again."""
        self._strangers_fault = ""

    def open(self, records: Batch) -> None:
        """Each node reads the window for itself."""

    def parts(self) -> dict[str, bytes]:
        return {}

    def restore(self, parts: Mapping[str, bytes]) -> None:
        """Each node keeps its own state."""

    def ask(self, round: Round, model: Network) -> Iterator[tuple[Reply, Network | None]]:
        order = NodeMessage(self._head | {"round": asdict(round)}, model.weights())
        answers = self._collect(order, set(round.asked))
        for client in round.asked:
            reply, weights = answers.pop(client, None) or (self._silence(client), b"")
            yield self._checked(reply, weights) if reply.weight else reply, self._scratch

    def _collect(self, order: NodeMessage, asked: set[int]) -> dict[int, tuple[Reply, bytes]]:
        settings = self._settings
        if self._relay is None:
            self._relay = Relay(self._folder, settings)
            self._starting_until = time.monotonic() + settings.timeout
        start, reminded = time.monotonic(), False
        answers: dict[int, tuple[Reply, bytes]] = {}
        sent: set[int] = set()
        to: list[int] = []
        while True:
            online, received = self._relay.exchange(to, order)
            self._busy.update(to)
            sent.update(to)
            for node, message in received:
                reply = self._read(node, message)
                # A node has one order at a time, so any other reply is to an earlier round.
                if reply and node in sent and reply.client in asked:
                    held = answers.get(reply.client)
                    if held is None or held[0].cause:  # a restarted node makes up for the old one
                        answers[reply.client] = reply, message.weights
            self._met.update(online)
            missing = asked - answers.keys()
            known = self._client_of
            wanted = {node for node in online if node not in known or known[node] in missing}
            to = sorted(wanted - sent - self._busy)
            now, awaited = time.monotonic(), wanted & self._busy - self._late
            starting = len(self._met) < (settings.clients or 0) and now < self._starting_until
            enough = sum(not reply.cause for reply, _ in answers.values()) >= settings.quorum
            if not missing or (enough and not (to or awaited or starting)):
                return answers
            if now > start + settings.timeout:
                self._late |= awaited
                return answers
            if now > start + _REMIND_AFTER and not (reminded or awaited or to):
                reminded = True
                _log.warning("Waiting for the SuperNode of client %d.", min(missing))
            if not to:
                time.sleep(_PAUSE)

    def _read(self, node: int, message: NodeMessage) -> Reply | None:
        self._busy.discard(node)
        self._late.discard(node)
        head = message.head
        if "error" in head:
            if node in self._client_of:
                fault = f"failed: {head['error']}"
                return Reply(self._client_of[node], cause="failed", fault=fault)
            self._strangers_fault = f", and an unknown node failed: {head['error']}"
            return None
        client = self._client_of[node] = head["client"]
        # Two folders would each keep an accountant, and each spend the client's whole budget.
        if self._home_of.setdefault(client, head["home"]) != head["home"]:
            raise RunError(
                f"two SuperNodes with different folders both say that they are client {client}. "
                "Give each its own number in --node-config, and run the command again."
            )
        return Reply(**head["reply"]) if "reply" in head else None

    def _silence(self, client: int) -> Reply:
        if any(self._client_of.get(node, client) == client for node in self._late):
            fault = f"did not answer within federation.timeout, {self._settings.timeout:g} s"
            return Reply(client, cause="stalled", fault=fault)
        return Reply(client, cause="failed", fault=f"has no node online{self._strangers_fault}")

    def _checked(self, reply: Reply, weights: bytes) -> Reply:
        try:
            self._scratch.load_weights(weights)
        except (InputError, SafetensorError) as error:
            return failure(reply.client, error, reply.facts)
        sound = math.isfinite(reply.loss or 0) and self._scratch.is_finite()
        return reply if sound else divergence(reply.client, reply.facts)
