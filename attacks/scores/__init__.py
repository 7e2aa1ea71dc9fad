"""Membership attacks: evidence in, scores out. A new attack is one file and one line here."""

from ..evidence import Attack
from .attacker import trained
from .calibrated import loss_difference
from .entropies import entropy, modified_entropy
from .learned import learned
from .lira import lira_offline, lira_online
from .margin import loss_of as loss_of
from .margin import margin as margin
from .outputs import confidence, correctness, loss
from .rmia import rmia_offline, rmia_online
from .snapshot import snapshot_difference, snapshot_ratio
from .thresholds import class_threshold
from .thresholds import threshold_accuracy as threshold_accuracy

ATTACKS: dict[str, Attack] = {
    "loss": Attack(loss),
    "confidence": Attack(confidence),
    "entropy": Attack(entropy),
    "modified_entropy": Attack(modified_entropy),
    "correctness": Attack(correctness),
    "class_threshold": Attack(class_threshold, fitted=True),
    "trained": Attack(trained, fitted=True),
    "learned": Attack(learned, fitted=True),
    "snapshot_difference": Attack(snapshot_difference, prior=True),
    "snapshot_ratio": Attack(snapshot_ratio, prior=True),
    "loss_difference": Attack(loss_difference, offline=1),
    "lira_offline": Attack(lira_offline, offline=1),
    "lira_online": Attack(lira_online, online=2),
    "rmia_offline": Attack(rmia_offline, offline=1),
    "rmia_online": Attack(rmia_online, online=2),
}
