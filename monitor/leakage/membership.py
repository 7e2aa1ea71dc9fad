"""What one attack's scores say about each cohort and slice."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ...attacks.delong import Auc, weighted_mean
from ...attacks.estimate import Estimate
from ...attacks.roc import FPRS, Roc
from ...streams.batch import Array
from ..readings import ALL, RECENT, Findings
from .comparisons import Comparisons
from .labels import slice_label

_ONE_SIDED = "not enough data: it needs both a member and a holdout with a score"
_UNEVEN = (
    "the share of members differs between cohorts, so one threshold for all of them would measure "
    "that too; read each cohort's own value"
)


@dataclass(frozen=True)
class Leakage:
    """One attack's results by cohort label. What could not be measured is left out."""

    aucs: Mapping[str, Auc]
    rocs: Mapping[str, Roc]
    weights: Mapping[str, float] = field(default_factory=dict)
    """The real cohorts' weights in `all`."""
    aliases: Mapping[str, str] = field(default_factory=dict)

    def with_slices(self, slices: "Leakage") -> "Leakage":
        return replace(self, aucs={**self.aucs, **slices.aucs}, rocs={**self.rocs, **slices.rocs})


def measure(comparisons: Comparisons, scores: Array, *, uneven: bool) -> Leakage:
    """Compare members with holdouts in every cohort.

    The AUC of `all` is a mean of the cohorts' own. Its curve is of one threshold for everyone: a
    mean of TPRs would keep the upward bias that a small cohort's has, and lose the exact bounds.
    """
    aliases = comparisons.aliases
    rocs = {
        label: roc
        for label, rows in comparisons.rows.items()
        if label not in aliases
        and (label != ALL or not comparisons.cohorts)
        and (roc := comparisons.roc(scores, rows)) is not None
    }
    aucs = {label: roc.auc() for label, roc in rocs.items()}
    weights = {label: _weight(aucs[label]) for label in comparisons.cohorts if label in aucs}
    if weights and ALL not in aliases:
        aucs[ALL] = weighted_mean([aucs[label] for label in weights], list(weights.values()))
        pooled = None if uneven else comparisons.roc(scores, comparisons.rows[ALL], keyed=False)
        if pooled is not None:
            rocs[ALL] = pooled
    for label in (ALL, RECENT):
        if (original := aliases.get(label)) in rocs:
            rocs[label] = rocs[original]
        if original in aucs:
            aucs[label] = aucs[original]
    return Leakage(aucs, rocs, weights, aliases)


def report_counts(findings: Findings, comparisons: Comparisons) -> None:
    for cohort, count in comparisons.counts.items():
        findings.add("audit_records", {"cohort": cohort, "role": "member"}, count.members)
        findings.add("audit_records", {"cohort": cohort, "role": "holdout"}, count.holdouts)


def report_attack(
    findings: Findings, comparisons: Comparisons, attack: str, leakage: Leakage
) -> None:
    for cohort in comparisons.rows:
        labels = {"attack": attack, "cohort": cohort}
        auc, roc = leakage.aucs.get(cohort), leakage.rocs.get(cohort)
        if auc is None:
            findings.skip("mia_auc", labels, _ONE_SIDED)
        else:
            add_estimate(findings, "mia_auc", labels, auc.estimate())
        if roc is None:
            for metric in ("mia_tpr", "mia_advantage"):
                findings.skip(metric, labels, _ONE_SIDED if auc is None else _UNEVEN)
            continue
        add_estimate(findings, "mia_advantage", labels, roc.advantage())
        for fpr in FPRS:
            at_rate = labels | {"fpr": str(fpr)}
            if (tpr := roc.tpr(fpr)) is not None:
                add_estimate(findings, "mia_tpr", at_rate, tpr)
            else:
                needs = f"it needs {round(1 / fpr):,} holdouts and has {len(roc.nonmembers):,}"
                findings.skip("mia_tpr", at_rate, f"not enough data: {needs}")


def report_slices(
    findings: Findings, comparisons: Comparisons, attack: str, scores: Array, *, uneven: bool
) -> Leakage:
    """Add the AUC of each slice that is shown, and return those of all by their alert labels."""
    aucs, curves = {}, {}
    for part in comparisons.slices:
        labels, label = {"attack": attack, **part.labels}, slice_label(part)
        rows = np.asarray(part.rows, np.intp)
        groups = comparisons.by_cohort(rows) if uneven else [rows]
        rocs = [roc for group in groups if (roc := comparisons.roc(scores, group, keyed=uneven))]
        if rocs:
            aucs[label] = mean_auc([roc.auc() for roc in rocs])
        if len(rocs) == 1:
            curves[label] = rocs[0]
        if part.shown and rocs:
            add_estimate(findings, part.metric, labels, aucs[label].estimate())
        elif part.shown:
            findings.skip(part.metric, labels, _ONE_SIDED)
    return Leakage(aucs, curves)


def mean_auc(aucs: Sequence[Auc]) -> Auc:
    return weighted_mean(aucs, [_weight(each) for each in aucs])


def add_estimate(
    findings: Findings, metric: str, labels: Mapping[str, str], estimate: Estimate
) -> None:
    findings.add(metric, labels, estimate.value, estimate.low, estimate.high)


def _weight(auc: Auc) -> float:
    """Proportional to size where the sides are even, and small where one side is nearly empty."""
    return auc.members * auc.nonmembers / (auc.members + auc.nonmembers)
