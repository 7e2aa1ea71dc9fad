"""Flower's engine and the nodes' code in one process, with a clock that need not be waited for."""

from types import SimpleNamespace

from privdrift.cli.config import conflicts
from privdrift.learners.federated.flower import engine
from privdrift.learners.federated.flower.messages import NodeMessage
from privdrift.learners.federated.flower.node import answer


class Fleet:
    """Node N is client N. `twist(node, turn, reply)` may change a reply, or hold it with None."""

    def __init__(self, out):
        self.now, self.held = 0.0, {}
        self.nodes = {number: (out, number) for number in (1, 2, 3)}
        self.twist = lambda node, turn, reply: reply

    def sleep(self, seconds):
        self.now += 10

    def exchange(self, to, order):
        order = NodeMessage.labelled(order.label(), order.weights)
        self.held |= {node: answer(*self.nodes[node], order) for node in to}
        turn = order.head["round"]["window"], order.head["round"]["number"]
        replies = [(node, self.twist(node, turn, reply)) for node, reply in self.held.items()]
        replies = [(node, reply) for node, reply in replies if reply]
        for node, _ in replies:
            del self.held[node]
        return list(self.nodes), replies


def fleet_in(out, monkeypatch):
    fleet = Fleet(out)
    # Within one folder, nodes can read the embedded log.
    monkeypatch.setattr(conflicts, "check_surroundings", lambda *_: None)
    monkeypatch.setattr(engine, "Relay", lambda folder, settings: fleet)
    clock = SimpleNamespace(monotonic=lambda: fleet.now, sleep=fleet.sleep)
    monkeypatch.setattr(engine, "time", clock)
    return fleet
