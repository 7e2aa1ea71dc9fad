"""Who answered the rounds, and what they had to tell."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, get_args

from ...streams.errors import RunError
from ...streams.formats import Format
from ..interfaces import Diverged
from .rounds import Cause, Reply, Round
from .settings import FederationSettings

FORMAT = Format()
_NAMED = 3


@dataclass
class Attendance:
    last_round: dict[str, int] = field(default_factory=dict)
    dropped: int = 0
    told: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Each client's latest facts, also from a round that it was left out of."""

    def add(self, replies: Sequence[Reply]) -> None:
        causes = [reply.cause for reply in replies if reply.cause]
        trained = sum(reply.weight > 0 for reply in replies)
        self.dropped += len(causes)
        self.last_round = {
            "clients_trained": trained,
            "clients_empty": len(replies) - len(causes) - trained,
            "clients_dropped": len(causes),
        } | {f"clients_{cause}": causes.count(cause) for cause in get_args(Cause)}
        self.told |= {str(reply.client): reply.facts for reply in replies if reply.facts}

    def facts(self) -> dict[str, Any]:
        """A unit has one client, so the promise for all units is that of the worst client."""
        told = self.told.values()
        worst = dict(max(told, key=lambda facts: facts.get("epsilon_spent") or 0, default={}))
        for name, combine in (("budget_spent", any), ("private", all)):
            if name in worst:
                worst[name] = combine(facts.get(name) for facts in told)
        total = {"clients_dropped_total": self.dropped} if self.last_round else {}
        return worst | self.last_round | total

    def dump(self) -> bytes:
        return json.dumps(FORMAT.write(asdict(self))).encode()

    @staticmethod
    def parse(content: bytes) -> "Attendance":
        return Attendance(**FORMAT.read(json.loads(content), "the snapshot's count of clients"))


def check_quorum(replies: Sequence[Reply], round: Round, settings: FederationSettings) -> None:
    """An empty client has answered, but cannot stand in for all those that had records."""
    dropped = [reply for reply in replies if reply.cause]
    answered = len(replies) - len(dropped)
    if answered < settings.quorum:
        fault = f"{answered} of {len(replies)} clients answered, and {settings.quorum} are needed"
    elif dropped and not any(reply.weight for reply in replies):
        fault = "only clients without records answered"
    else:
        return
    kind = RunError
    remedy = "Mend the cause or lower federation.min_clients, and run the command again"
    if all(reply.cause == "diverged" for reply in dropped):
        kind, remedy = Diverged, "Start a new run with a lower learner.learning_rate"
    raise kind(
        f"in round {round.number} of window {round.window}, {fault}: {faults_of(dropped)}. The "
        f"last good snapshot is kept. {remedy}."
    )


def faults_of(dropped: Sequence[Reply]) -> str:
    named = [f"client {reply.client} {reply.fault.rstrip('.')}" for reply in dropped[:_NAMED]]
    more = len(dropped) - len(named)
    return "; ".join([*named, f"{more} more were left out"] if more else named)
