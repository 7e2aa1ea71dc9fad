"""Audits of a file of scores: each snapshot is one audit, judged as the monitor judges its own."""

from collections.abc import Iterator

import numpy as np

from ...attacks.evidence import Evidence
from ...attacks.scores import ATTACKS, loss_of
from ...attacks.scores.rmia import rmia_from_losses
from ...learners.settings import ReferenceSettings
from ...streams.batch import Array
from ..alerts import AlertSettings
from ..alerts.judge import Judge
from ..attack_choice import choose_attacks
from ..attempts import isolated
from ..leakage.sample import Sample, Slice
from ..readings import Findings
from .reader import ScoredRecords, ScoreFile

DRAWN_ALIKE = (
    "The result holds only if members and non-members were drawn alike, as by a random split of "
    "one data set. Any other difference between them reads as leakage, or hides it."
)
MAX_CLASS_SLICES = 100
_ON_OUTPUTS = [n for n, each in ATTACKS.items() if not (each.offline or each.online or each.prior)]
_SATURATED = 1e-6
_MIX_SIGNIFICANCE = 0.01
_MIX_LEAST_DISTANCE = 0.05


def audit_score_file(file: ScoreFile, settings: AlertSettings) -> Iterator[Findings]:
    primary = _primary(file.snapshots[0])
    judge = Judge(settings, primary, coins=False)
    for records in file.snapshots:
        findings = Findings(records.snapshot, warnings=[DRAWN_ALIKE, *file.notes])
        if warning := _label_mix_warning(records):
            findings.warnings.append(warning)
        if records.id is not None and (units := len(set(records.id))) < len(records.id):
            findings.warnings.append(
                f"The {len(records.id):,} rows have only {units:,} ids. Rows that share an id "
                "count once, with their mean score."
            )
        slices = _class_slices(records, file.classes, findings)
        sample = Sample(records.member, records.id, records.cohorts, slices=slices)
        scores, losses = _attack(records, file.from_probabilities, findings)
        if primary in scores and (scores[primary] == scores[primary][0]).all():
            findings.warnings.append(
                f"The {primary} attack gives every record the same score, so it can "
                "find nothing. Check how the file was made."
            )
        judge.audit(findings, sample, scores, end_of_window=True, losses=losses)
        yield findings


def _primary(records: ScoredRecords) -> str:
    if records.ref_loss is not None:
        return "rmia_offline"
    return "score" if records.score is not None and records.loss is None else "loss"


def _attack(
    records: ScoredRecords, from_probabilities: bool, findings: Findings
) -> tuple[dict[str, Array], Array | None]:
    """The scores of every attack that the file allows, and the losses if it has them."""
    scores, losses = {}, records.loss
    if records.logits is not None and records.label is not None:
        evidence = Evidence(records.logits, records.label, unit=records.id)
        choice = choose_attacks(_ON_OUTPUTS, ReferenceSettings(offline=0, online=0))
        scores = choice.run(evidence, records.member, findings, isolated)
        if losses is None and "loss" in scores:
            losses = loss_of(scores["loss"])
            if from_probabilities:
                losses = _stated_losses(evidence, losses)
                scores["loss"] = -losses
    if records.loss is not None:
        scores["loss"] = -records.loss
    if records.score is not None:
        scores["score"] = records.score
    if records.ref_loss is not None and losses is not None:
        scores["rmia_offline"] = rmia_from_losses(losses, records.ref_loss[None])
    return scores, losses


def _stated_losses(evidence: Evidence, from_margins: Array) -> Array:
    """-ln p as the file states it, so that equal probabilities tie whatever the others round to.

    Only where p has rounded to 1, or nearly, do the other classes know better.
    """
    stated = -evidence.logits[np.arange(len(evidence.labels)), evidence.labels]
    return np.where(stated > _SATURATED, stated, np.minimum(from_margins, _SATURATED))


def _class_slices(
    records: ScoredRecords, classes: list[str], findings: Findings
) -> tuple[Slice, ...]:
    if records.label is None:
        return ()
    present, sizes = np.unique(records.label, return_counts=True)
    if len(present) > MAX_CLASS_SLICES:
        findings.warnings.append(
            f"Only the {MAX_CLASS_SLICES} commonest of {len(present):,} classes are also audited "
            "on their own."
        )
    ranked = sorted(zip(-sizes, (classes[label] for label in present), present, strict=True))
    return tuple(
        Slice("mia_class_auc", {"class": name}, np.flatnonzero(records.label == label))
        for _, name, label in sorted(ranked[:MAX_CLASS_SLICES], key=lambda entry: entry[1])
    )


def _label_mix_warning(records: ScoredRecords) -> str | None:
    """Pearson's chi-squared test within cohorts, which are what the AUC compares."""
    if records.label is None:
        return None
    statistic, freedom, distances, sizes = 0.0, 0, [], []
    for rows in records.cohorts.values() or [np.arange(len(records.member))]:
        if records.id is not None:
            # One person's rows are not independent draws, so one of them stands for all.
            rows = np.fromiter(dict(zip(records.id[rows], rows, strict=True)).values(), np.intp)
        member = records.member[rows]
        share = member.mean()
        if share in (0, 1):
            continue
        label = records.label[rows]
        # The test fails where a side expects under one record of a class, so those are merged.
        rare = np.bincount(label)[label] * min(share, 1 - share) < 1
        merged = np.where(rare, -1, label)
        _, label, totals = np.unique(merged, return_inverse=True, return_counts=True)
        excess = np.bincount(label, member) - share * totals
        statistic += (excess**2 / totals).sum() / (share * (1 - share))
        freedom += len(totals) - 1
        distances.append(np.abs(excess).sum() / (2 * len(member) * share * (1 - share)))
        sizes.append(len(member))
    if statistic <= freedom:
        return None
    distance = np.average(distances, weights=sizes)
    from scipy.special import chdtrc

    if distance < _MIX_LEAST_DISTANCE or not chdtrc(freedom, statistic) < _MIX_SIGNIFICANCE:
        return None
    return (
        f"The label mixes of members and non-members differ (total variation {distance:.2f}), so "
        "they were probably not drawn alike. An attack can then tell them apart by class alone: "
        "trust the AUCs within classes, which --report and --json give."
    )
