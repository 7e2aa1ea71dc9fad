"""What to do about the last audit."""

from collections.abc import Iterator

from ..kinds import ATTRIBUTE_LEAK, DP_BUDGET, DP_VIOLATION, DRIFT_KINDS, STABILITY_DROP
from .audit import Audit, highest
from .digest import Digest
from .wording import shortened

_REMEDIES = {
    DP_VIOLATION: (
        "The promise of differential privacy is refuted, so claim ε for no snapshot of this run. "
        "Find what voids it, and train again."
    ),
    ATTRIBUTE_LEAK: (
        "The model's scores give an attribute away, and earlier snapshots' may too. Give out only "
        "the predicted class, or retrain so that they do not depend on it."
    ),
    STABILITY_DROP: "The model rests less on stable features than it did. Look for a new shortcut.",
    DP_BUDGET: "The budget of ε is spent, so training has stopped. Later records need a new run.",
}
_ON_A_RECIPE = {
    "over budget": (
        "Do not release a model that is trained in this way. If one is in use, limit who can query "
        "or copy it.",
        "Try more regularisation, and let compare_recipes show what each remedy costs.",
    ),
    "inconclusive": (
        "Do not take this for a pass: the audit could not show that the budget is kept.",
        "Settle the doubt stated above, and audit again.",
    ),
    "within budget": (
        "This way of training keeps the budget on these records. Before you release a model, read "
        "what was not tested.",
    ),
}


def next_steps(digest: Digest, audit: Audit) -> Iterator[str]:
    if audit.of_recipe:
        yield from _ON_A_RECIPE[audit.status or "inconclusive"]
        return
    kinds, verdict = {alert.kind for alert in digest.firing}, audit.findings.verdict
    over = audit.status == "over budget"
    yield from _over_budget(digest, kinds) if over else _not_over_budget(digest, audit, kinds)
    if "mia_rise" in kinds and not over:
        yield "Leakage has risen over the baseline. Find the cause, or accept a new baseline."
    yield from (remedy for kind, remedy in _REMEDIES.items() if kind in kinds)
    if audit.seeded:
        yield "Train again without dp.seed before you call this model differentially private."
    own = highest(audit.select("mia_client_model_auc"))
    budget = audit.one("alert_threshold", kind="mia_budget")
    if own and budget and (own.low or 0) > budget.value:
        yield (
            f"Limit who sees the clients' own models: that of client "
            f"{shortened(own.labels['client'])} has AUC {own.value:.3f}, over the budget."
        )
    if not over and (leaky := digest.latest.get("over budget")):
        yield (
            f"Withdraw the earlier snapshots that were over budget, most recently "
            f"{shortened(leaky)}: whoever kept a copy can still attack it."
        )
    if verdict and verdict.weak and not over:
        yield "Audit with a reference model before you rely on this: its attacks find more."


def _over_budget(digest: Digest, kinds: set[str]) -> Iterator[str]:
    yield "Do not release this snapshot. If it is in use, limit who can query or copy it."
    if (earlier := digest.statuses["over budget"] - 1) > 0:
        which = "snapshot that was" if earlier == 1 else f"{earlier:,} snapshots that were"
        yield f"Do the same for the earlier {which} over budget."
    yield from _fall_back(digest, kinds)
    if kinds.intersection(DRIFT_KINDS):
        yield "The stream has changed too: look at its recent records and labels for the cause."
    yield (
        "Retrain with fewer passes over each record, more regularisation or differential "
        "privacy, and audit again."
    )


def _not_over_budget(digest: Digest, audit: Audit, kinds: set[str]) -> Iterator[str]:
    if digest.alarms:
        yield "Do not release this snapshot while a privacy alert is firing."
        yield from _fall_back(digest, kinds)
    elif audit.status == "within budget":
        yield "This snapshot keeps the budget. Before you release it, read what was not tested."
    else:
        yield "Do not take this for a pass: the audit could not show that the budget is kept."
        yield "Settle the doubt stated above, and audit again."
        if digest.safe:
            name = shortened(digest.safe.snapshot)
            yield f"Until then, prefer snapshot {name}, the last {digest.safety}."


def _fall_back(digest: Digest, kinds: set[str]) -> Iterator[str]:
    if DP_VIOLATION in kinds:  # the earlier snapshots were trained in the same way
        return
    if digest.safe:
        name = shortened(digest.safe.snapshot)
        yield f"Fall back to snapshot {name}, the last one {digest.safety}."
    else:
        yield f"No audited snapshot was {digest.safety}, so there is none to fall back to."
