"""Which attacks an audit makes, those that decide, and how they are run."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..attacks.evidence import Array, Attack, Evidence
from ..attacks.scores import ATTACKS
from ..learners.settings import ReferenceSettings
from ..streams.errors import InputError
from ..streams.registry import check_name, resolve
from ..streams.tasks import DEFAULT, TASKS
from .attempts import attempt
from .readings import Findings


@dataclass(frozen=True)
class AttackChoice:
    attacks: dict[str, Attack]
    primary: str
    """The run's fixed attack, on which rises and epsilon rest."""
    deciding: tuple[str, ...] = ()
    """The default attacks, whose worst is held to the budgets."""
    named: tuple[str, ...] = ()
    """Those that the user asked for."""

    def as_in_the_first_release(self) -> "AttackChoice":
        kept = ("loss", "rmia_offline", *self.named)
        return replace(
            self, attacks={n: a for n, a in self.attacks.items() if n in kept}, deciding=()
        )

    @property
    def needs_prior(self) -> bool:
        return any(attack.prior for attack in self.attacks.values())

    def run(
        self,
        evidence: Evidence,
        member: Array,
        findings: Findings,
        guard: Callable[[str, Findings, Callable[[], object]], bool] = attempt,
    ) -> dict[str, Array]:
        """The scores of each attack that could be made."""
        scores: dict[str, Array] = {}

        def score(name: str, attack: Attack) -> None:
            seen = replace(evidence, member=member if attack.fitted else None)
            if (found := np.asarray(attack.score(seen))).shape != member.shape:
                raise ValueError(f"it gave scores of shape {found.shape} for {len(member)} records")
            scores[name] = found.astype(np.float64)

        for name, attack in self.attacks.items():
            if attack.classes and evidence.margins is not None:
                reason = "it needs class scores, which only classification has"
                findings.skip("mia_auc", {"attack": name}, reason)
            elif lacking := set(attack.signals).difference(evidence.signals):
                reason = f"it needs the signal {min(lacking)!r}, which this task does not give"
                findings.skip("mia_auc", {"attack": name}, reason)
            elif (attack.offline and evidence.offline is None) or (
                attack.online and evidence.online is None
            ):
                findings.skip("mia_auc", {"attack": name}, "this snapshot has no references")
            elif len(member):
                guard(f"attack:{name}", findings, partial(score, name, attack))
            else:
                scores[name] = np.empty(0)
        return scores


def default_attacks(task: str = DEFAULT, *, referenced: bool) -> tuple[str, ...]:
    return ("loss", *TASKS[task].attacks, *TASKS[task].calibrated * referenced, "learned")


EVERY_DEFAULT = tuple(
    dict.fromkeys(name for task in TASKS for name in default_attacks(task, referenced=True))
)


def choose_attacks(
    names: Iterable[str], references: ReferenceSettings, task: str = DEFAULT
) -> AttackChoice:
    primary = TASKS[task].calibrated[0] if references.offline else "loss"
    deciding, named = default_attacks(task, referenced=references.offline > 0), tuple(names)
    attacks = {name: _attack(name) for name in (*deciding, *named)}
    for name, attack in attacks.items():
        for kind in ("offline", "online"):
            if (needed := getattr(attack, kind)) > (present := getattr(references, kind)):
                raise InputError(
                    f"the attack {name} needs {needed} {kind} reference(s), but the run has "
                    f"{present}. Raise references.{kind}, or leave the attack out."
                )
    return AttackChoice(attacks, primary, deciding, named)


def _attack(name: str) -> Attack:
    attack = ATTACKS.get(check_name(name, ATTACKS, "attack")) or resolve(name, {}, "attack")
    if not isinstance(attack, Attack):
        raise InputError(
            f"the attack {name!r} is a {type(attack).__name__}. Wrap its scoring function in "
            "privdrift.attacks.Attack."
        )
    return attack
