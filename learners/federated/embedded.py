"""Clients that take their turns in the learner's own process."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping

from ...streams.batch import Array, Batch
from ..networks.network import Network
from ..snapshots.client_parts import state_part, whose_state
from .client import Client
from .rounds import Reply, Round


class Embedded:
    def __init__(self, build: Callable[[int], Client], deal: Callable[[Batch], Array]) -> None:
        self._build, self._deal = build, deal
        # A client that was never drawn costs nothing.
        self._clients: dict[int, Client] = {}
        self._window: tuple[Batch, Array] | None = None
        self._shards: dict[int, Batch] = {}

    def open(self, records: Batch) -> None:
        self._window, self._shards = (records, self._deal(records)), {}

    def ask(self, round: Round, model: Network) -> Iterator[tuple[Reply, Network | None]]:
        weights = model.body.state_dict()
        for number in round.asked:
            client = self._client(number)
            client.network.body.load_state_dict(weights)
            if model.encoder is not None and client.network.encoder is not None:
                client.network.encoder.restore(model.encoder.fitted())
            yield client.train(self._shard(number), round), client.network
            if number in round.closing:
                del self._shards[number]

    def parts(self) -> dict[str, bytes]:
        return {
            state_part(number, part): content
            for number, client in sorted(self._clients.items())
            for part, content in client.parts().items()
        }

    def restore(self, parts: Mapping[str, bytes]) -> None:
        states: dict[int, dict[str, bytes]] = defaultdict(dict)
        for name, content in parts.items():
            if found := whose_state(name):
                states[found[0]][found[1]] = content
        self._clients = {}
        for number, state in states.items():
            self._client(number).restore(state)

    def _client(self, number: int) -> Client:
        if number not in self._clients:
            self._clients[number] = self._build(number)
        return self._clients[number]

    def _shard(self, number: int) -> Batch:
        assert self._window is not None
        records, holders = self._window
        if number not in self._shards:
            self._shards[number] = records[holders == number]
        return self._shards[number]
