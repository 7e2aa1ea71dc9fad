"""Accuracy on domains that never train, and the loss-threshold attack against their records.

Members differ from a target domain's records in more than membership, so the attack is a protocol
and never drives an alert.
"""

import numpy as np

from ...attacks.estimate import Estimate
from ...attacks.randomised import class_auc
from ...attacks.scores import threshold_accuracy
from ...attacks.share import gap, numbered
from ..leakage.membership import add_estimate
from ..readings import ALL, Findings
from .evaluation import PERMUTED, TEST
from .view import MOST_VALUES, Part, View

_NO_MEMBERS = "not enough data: fewer than two members"


def domain_accuracies(view: View, findings: Findings) -> None:
    for domain, part in view.unseen.by_domain.items():
        add_estimate(findings, "domain_accuracy", {"domain": domain}, part.accuracy.estimate())
    if sum(map(len, view.unseen.by_domain.values())) < len(view.unseen):
        findings.skip("domain_accuracy", {}, f"only the {MOST_VALUES} commonest domains have one")
    if permuted := view.evaluation.get(PERMUTED):
        permuted = permuted[view.is_target(permuted)] or permuted
        labels = {"cohort": ALL, "split": PERMUTED}
        add_estimate(findings, "accuracy", labels, permuted.accuracy.estimate())
    if not view.targets:
        findings.skip("accuracy", {"split": "ood"}, why_no_targets(view))
        findings.skip("generalization_gap", {}, why_no_targets(view))
        return
    ood = view.targets.accuracy
    add_estimate(findings, "accuracy", {"cohort": ALL, "split": "ood"}, ood.estimate())
    if len(view.members) < 2:
        findings.skip("generalization_gap", {}, _NO_MEMBERS)
    else:
        add_estimate(findings, "generalization_gap", {}, gap(view.members.accuracy, ood))


def loss_threshold(view: View, findings: Findings) -> None:
    if not view.targets or len(view.members) < 2:
        reason = _NO_MEMBERS if view.targets else why_no_targets(view)
        findings.skip("protocol_accuracy", {"protocol": "ood"}, reason)
        return
    members = _drawn(view, view.members, "members")
    # Holdouts have the members' mix of domains. Test records also cover sources that have yet to
    # arrive, whose shift would read as memorisation.
    for protocol, others in {"ood": view.targets, "source": view.holdouts or view.sources}.items():
        if not others:
            reason = "no record of a source domain was kept out of training"
            findings.skip("protocol_accuracy", {"protocol": protocol}, reason)
            continue
        labels, others = {"protocol": protocol, "cohort": ALL}, _drawn(view, others, protocol)
        add_estimate(findings, "protocol_auc", labels, _auc(members, others))
        _attack(findings, "protocol_accuracy", labels, members, others)
    for domain, part in view.targets.by_domain.items():
        others = _drawn(view, part, "ood")
        _attack(findings, "protocol_domain_accuracy", {"domain": domain}, members, others)


def why_no_targets(view: View) -> str:
    if TEST not in view.evaluation:
        return "the data has no test records, so it has no target domain"
    if not view.schema.sources:
        return "the data does not say which domains train, so none is a target"
    return "every test record is from a source domain"


def _drawn(view: View, part: Part, purpose: str) -> Part:
    """The paper fits on N a side and scores N others. Here each half takes both turns."""
    if view.attack_size is None:
        return part
    random = np.random.default_rng(view.seed_for("loss threshold", purpose))
    return part[random.permutation(len(part))[: 2 * view.attack_size]]


def _attack(
    findings: Findings, metric: str, labels: dict[str, str], members: Part, others: Part
) -> None:
    found = threshold_accuracy(members.margins, members.records.y, others.margins, others.records.y)
    if found is None:
        findings.skip(metric, labels, _NO_MEMBERS)
    else:
        findings.add(metric, labels, found)


def _auc(members: Part, others: Part) -> Estimate:
    """Of records, not of units' means: a member has more domains to be averaged over."""
    margins = np.concatenate([members.margins, others.margins])
    found = class_auc(
        np.column_stack([np.zeros(len(margins)), margins]),
        np.repeat([1, 0], [len(members), len(others)]),
        numbered(np.concatenate([members.units, others.units])),
    )
    assert found is not None
    return found.estimate()
