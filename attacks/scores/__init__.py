"""Membership attacks: evidence in, scores out. A new attack is one file and one line here."""

from functools import partial

from ..evidence import Attack
from . import tokens
from .attacker import trained
from .calibrated import loss_difference
from .entropies import entropy, modified_entropy
from .learned import learned
from .lira import lira_offline, lira_online
from .margin import loss_of as loss_of
from .margin import margin as margin
from .outputs import confidence, correctness, loss
from .ranked import rank_error
from .rmia import rmia_offline, rmia_online
from .snapshot import snapshot_difference, snapshot_ratio
from .thresholds import class_threshold
from .thresholds import threshold_accuracy as threshold_accuracy

_of_any_task = partial(Attack, classes=False)

ATTACKS: dict[str, Attack] = {
    "loss": _of_any_task(loss),
    "confidence": Attack(confidence),
    "entropy": Attack(entropy),
    "modified_entropy": Attack(modified_entropy),
    "correctness": Attack(correctness),
    "class_threshold": Attack(class_threshold, fitted=True),
    "trained": Attack(trained, fitted=True),
    "learned": _of_any_task(learned, fitted=True),
    "snapshot_difference": _of_any_task(snapshot_difference, prior=True),
    "snapshot_ratio": _of_any_task(snapshot_ratio, prior=True),
    "loss_difference": _of_any_task(loss_difference, offline=1),
    "lira_offline": _of_any_task(lira_offline, offline=1),
    "lira_online": _of_any_task(lira_online, online=2),
    "rmia_offline": _of_any_task(rmia_offline, offline=1),
    "rmia_online": _of_any_task(rmia_online, online=2),
    "rank_error": _of_any_task(rank_error, signals=("rank_error",)),
    "zlib": _of_any_task(tokens.zlib, signals=("zlib",)),
    "min_k": _of_any_task(tokens.min_k, signals=("min_k",)),
    "min_k_plus": _of_any_task(tokens.min_k_plus, signals=("min_k_plus",)),
}
