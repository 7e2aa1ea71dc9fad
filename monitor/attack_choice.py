"""Which attacks a run makes, and the one that drives its alerts."""

from collections.abc import Iterable
from dataclasses import dataclass

from ..attacks.evidence import Attack
from ..attacks.scores import ATTACKS
from ..learners.settings import ReferenceSettings
from ..streams.errors import InputError
from ..streams.registry import check_name, resolve


@dataclass(frozen=True)
class AttackChoice:
    attacks: dict[str, Attack]
    primary: str

    @property
    def needs_prior(self) -> bool:
        return any(attack.prior for attack in self.attacks.values())


def choose_attacks(names: Iterable[str], references: ReferenceSettings) -> AttackChoice:
    primary = "rmia_offline" if references.offline else "loss"
    attacks = {name: _attack(name) for name in ("loss", primary, *names)}
    for name, attack in attacks.items():
        for kind in ("offline", "online"):
            if (needed := getattr(attack, kind)) > (present := getattr(references, kind)):
                raise InputError(
                    f"the attack {name} needs {needed} {kind} reference(s), but the run has "
                    f"{present}. Raise references.{kind}, or leave the attack out."
                )
    return AttackChoice(attacks, primary)


def _attack(name: str) -> Attack:
    attack = ATTACKS.get(check_name(name, ATTACKS, "attack")) or resolve(name, {}, "attack")
    if not isinstance(attack, Attack):
        raise InputError(
            f"the attack {name!r} is a {type(attack).__name__}. Wrap its scoring function in "
            "privdrift.attacks.Attack."
        )
    return attack
