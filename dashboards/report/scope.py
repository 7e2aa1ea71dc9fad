"""The attacker that an audit assumed, and what it did not test."""

import re
from collections import defaultdict
from collections.abc import Iterator

from ...monitor.readings import OLDER, Gap
from ..kinds import DP_VIOLATION, DRIFT_KINDS
from .audit import Audit
from .digest import Digest
from .wording import KINDS, cohort_title, listed, shortened

_MOST_GAPS = 12
_OUTPUTS = "The attacker holds a record and its true label, and sees the model's outputs for it"
_ATTACKERS = {
    "loss": f"{_OUTPUTS}. It takes a low loss as a sign of membership.",
    **dict.fromkeys(
        ("rmia_offline", "lira_offline", "loss_difference"),
        f"{_OUTPUTS}. It also has a reference model, trained without the audited records, "
        "which tells it how hard each record is.",
    ),
    "score": "The attacker is whatever made the scores in the audited file.",
}
_MEASURES = {
    "mia_auc": "AUC",
    "mia_tpr": "Members found",
    "mia_advantage": "Attacker's advantage",
    "mia_class_auc": "AUC within a class",
    "mia_domain_auc": "AUC within a domain",
    "mia_attribute_auc": "AUC within a group",
    "mia_unit_auc": "AUC of whole units",
    "mia_release_auc": "AUC from two releases",
    "privacy_drift": "Change from the baseline",
    "detectable_rise": "Smallest detectable rise",
    "epsilon_lower_bound": "Lower bound on ε",
    "accuracy_auc_correlation": "Correlation of accuracy and AUC",
    "prequential_accuracy": "Accuracy on new records",
    "prequential_balanced_accuracy": "Balanced accuracy on new records",
    "prequential_error": "Error on new records",
    "protocol_auc": "AUC against a test set",
    "protocol_accuracy": "Attack accuracy against a test set",
    "protocol_domain_accuracy": "Attack accuracy against a target domain",
    "randomised_auc": "Randomised AUC",
    "randomised_domain_auc": "Randomised AUC within a domain",
    "attribute_accuracy": "Attribute inference",
    "mia_client_auc": "AUC within a client",
    "mia_client_model_auc": "AUC of a client's own model",
    **KINDS,
}


def attacker(audit: Audit) -> Iterator[str]:
    if audit.attack not in audit.attacks:
        yield f"The verdict rests on the {audit.attack} attack, which gave no result here."
    else:
        yield _ATTACKERS.get(audit.attack, f"The verdict rests on the {audit.attack} attack.")
    if len(audit.attacks) > 1:
        yield f"Attacks made: {listed(audit.attacks, 20)}. {_who_decides(audit)}"
    if audit.select("mia_release_auc"):
        yield "The verdict also counts an attacker who kept the model from before a record came."
    if (references := audit.one("references")) and references.value:
        yield f"Reference models: {references.value:.0f}."


def _who_decides(audit: Audit) -> str:
    if len(audit.deciding) == 1:
        return f"Only {audit.attack} raises alerts."
    which = "them" if {*audit.deciding} == {*audit.attacks} else listed(audit.deciding, 20)
    fixed = "" if audit.of_recipe else f" Rises and ε rest on {audit.attack}."
    return f"The worst of {which} is held to the budgets.{fixed}"


def untested(digest: Digest, audit: Audit) -> Iterator[str]:
    verdict, attacks = audit.findings.verdict, audit.attacks
    yield "An AUC near 0.5 means that these attacks failed. It is no guarantee that all would."
    if verdict and verdict.weak and "score" in attacks:
        yield "The file's scores count as a weak attack: the audit cannot tell how they were made."
    elif verdict and verdict.weak:
        yield (
            "Weak attacks only: none had a reference model to calibrate on. An attacker who trains "
            "one can find many more members."
        )
    elif not any(attack.endswith("_online") for attack in attacks):
        yield "No attack used reference models that had trained on the audited records."
    if caveat := audit.findings.details.get("left_out"):
        yield caveat
    compared = any(attack.startswith("snapshot_") for attack in attacks)
    if audit.of_recipe:
        yield "No attack compared two releases of the model."
    elif not compared and not audit.select("mia_release_auc"):
        yield "No attack compared this snapshot with an earlier one."
    inferred = [*digest.probed.by("attribute", "attribute_accuracy")] if digest.probed else []
    yield (
        "The audit makes no attack on weights or gradients, and does not try to reconstruct "
        f"records{'' if inferred else ' or to infer their attributes'}."
    )
    if inferred:
        names = listed([shortened(repr(name)) for name in inferred])
        yield f"No attribute but {names} was inferred, and only from the model's outputs."
    yield from _training(audit)
    if not audit.select("mia_class_auc"):
        yield "No class was audited on its own, and a small one can leak unseen in an average."
    if OLDER in audit.aucs:
        yield "Older cohorts are audited as one sample, in which a small one can leak unseen."
    elif digest.cohorts.any_retired:
        yield "Some earlier cohorts are no longer audited. The verdict says nothing about them."
    elif digest.past:
        yield "The verdict says nothing about any cohort that only the deleted audits had."
    if not any(audit.select(kind) or audit.why_no(kind) for kind in DRIFT_KINDS):
        yield "Drift in the data, the labels and the error rate was not measured."


def _training(audit: Audit) -> Iterator[str]:
    if audit.one("epsilon_spent"):
        yield "ε covers the learner's weights, not the references, the audit's pool or this report."
    if audit.own_attack:
        yield "The verdict is about the global model. The clients' own models raise no alert."
    elif audit.federated:
        yield (
            "No client's own model was audited, and the server sees each before averaging. "
            "federation.keep_models keeps them for the audit."
        )


def gaps(audit: Audit) -> list[tuple[str, str]]:
    """What has no reading, and why. Gaps that differ only in their counts make one entry."""
    alike: dict[tuple[str, str], list[Gap]] = defaultdict(list)
    for gap in audit.findings.gaps:
        if not (gap.metric == "alert" and gap.labels.get("kind") in DRIFT_KINDS):
            alike[_measure(gap), re.sub(r"\d[\d,]*", "", gap.reason)].append(gap)
    reasons: dict[str, list[str]] = defaultdict(list)
    for (measure, _), group in alike.items():
        what, why = _entry(measure, group)
        reasons[why].append(what)
    entries = [("; ".join(measures), why) for why, measures in reasons.items()]
    if len(entries) > _MOST_GAPS:
        entries[_MOST_GAPS:] = [("Other measures", f"{len(entries) - _MOST_GAPS} more reasons")]
    return entries


def _measure(gap: Gap) -> str:
    if gap.metric == "alert":
        return f"The {gap.labels['kind']} alert" if "kind" in gap.labels else "Alerts"
    name = _MEASURES.get(gap.metric) or gap.metric.replace("_", " ").capitalize()
    return f"{name} at {100 * float(gap.labels['fpr']):g}% FPR" if "fpr" in gap.labels else name


def _entry(measure: str, group: list[Gap]) -> tuple[str, str]:
    places, reason = [p for p in dict.fromkeys(map(_place, group)) if p], group[0].reason
    if not places:
        return measure, reason
    if any(gap.reason != reason for gap in group):
        reason += f" for {places[0]}, and likewise for the rest"
    return f"{measure} ({listed(places)})", reason


def _place(gap: Gap) -> str:
    if gap.labels.get("kind") == DP_VIOLATION:
        return ""
    if "cohort" in gap.labels:
        return cohort_title(gap.labels["cohort"])
    named = [value for name, value in gap.labels.items() if name not in ("attack", "kind", "fpr")]
    return shortened(" ".join(named) or gap.labels.get("attack", ""))
