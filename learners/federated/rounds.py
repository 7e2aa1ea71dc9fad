"""What the server asks of its clients, and what it hears back, whichever engine carries it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Protocol

import numpy as np

from ...streams.batch import Batch
from ...streams.errors import InputError, RunError
from ...streams.seeds import derive_seed
from .settings import FederationSettings

if TYPE_CHECKING:
    from ..networks.network import Network

Cause = Literal["failed", "stalled", "diverged"]


@dataclass(frozen=True)
class Round:
    window: int
    number: int
    """Within the window, from 1."""
    asked: list[int]
    closing: list[int]
    """Those of them whom no later round of this window asks."""


@dataclass(frozen=True)
class Reply:
    client: int
    weight: int = 0
    """Of its model in the average. 0 if it had nothing to train on."""
    loss: float | None = None
    facts: dict[str, Any] = field(default_factory=dict)
    cause: Cause | None = None
    """Why it is left out, if it is."""
    fault: str = ""
    """The same for people, to follow "client 3"."""


def failure(client: int, error: Exception, facts: dict[str, Any] | None = None) -> Reply:
    kind = "" if isinstance(error, InputError | RunError) else f" with {type(error).__name__}"
    fault = f"failed{kind}: {error}"
    return Reply(client, facts=facts or {}, cause="failed", fault=fault)


def divergence(client: int, facts: dict[str, Any]) -> Reply:
    fault = "returned a loss or weights that are not finite"
    return Reply(client, facts=facts, cause="diverged", fault=fault)


class Engine(Protocol):
    def open(self, records: Batch) -> None:
        """A window begins, or goes on after a restart."""
        ...

    def ask(self, round: Round, model: "Network") -> Iterator[tuple[Reply, "Network | None"]]:
        """A reply for each client asked, in order, with its own model until the next is taken."""
        ...

    def parts(self) -> dict[str, bytes]:
        """The clients' state, unless they store it themselves."""
        ...

    def restore(self, parts: Mapping[str, bytes]) -> None: ...


def plan_rounds(key: bytes, settings: FederationSettings, window: int, rounds: int) -> list[Round]:
    """The draws depend on the run's key alone, so references ask the same clients."""
    assert settings.clients is not None
    plan: list[Round] = []
    later: set[int] = set()
    for number in range(rounds, 0, -1):
        random = np.random.default_rng(derive_seed(key, "round", window, number))
        drawn = random.choice(settings.clients, settings.asked, replace=False) + 1
        asked: list[int] = np.sort(drawn).tolist()
        plan.append(Round(window, number, asked, [c for c in asked if c not in later]))
        later.update(asked)
    return plan[::-1]
