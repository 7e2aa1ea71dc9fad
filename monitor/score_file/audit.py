"""Audits of a file of scores: each snapshot is one audit, judged as the monitor judges its own."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from ...attacks.evidence import Evidence
from ...attacks.scores import ATTACKS, loss_of
from ...attacks.scores.margin import difference, margin_of_loss
from ...attacks.scores.rmia import rmia_from_losses
from ...streams.batch import Array
from ...streams.tables.source import quoted
from ...streams.tasks import Task
from ...streams.tasks.classification import Classification
from ..alerts import AlertSettings
from ..alerts.judge import Judge
from ..alerts.misuse import doubts_of
from ..attack_choice import EVERY_DEFAULT, AttackChoice
from ..attempts import isolated
from ..leakage.comparisons import Comparisons, UnitKeys
from ..leakage.sample import Sample, Slice, slices_of
from ..margins import evidence_in
from ..pool.slices import target_groups
from ..readings import ALL, Findings
from ..utility import report_headline, report_utility
from .reader import ONE_MODEL, ScoredRecords, ScoreFile

DRAWN_ALIKE = (
    "The result holds only if members and non-members were drawn alike, as by a random split of "
    "one data set. Any other difference between them reads as leakage, or hides it."
)
MAX_CLASS_SLICES = 100
_ON_OUTPUTS = [
    n
    for n, each in ATTACKS.items()
    if not (each.offline or each.online or each.prior or each.signals)
]
_SATURATED = 1e-6
_MIX_SIGNIFICANCE = 0.01
_MIX_LEAST_DISTANCE = 0.05


def audit_score_file(file: ScoreFile, settings: AlertSettings) -> Iterator[Findings]:
    task = file.task
    primary = _primary(file.snapshots[0], task)
    judge = Judge(settings, primary, coins=False)
    unsure = tuple(f"{gap} The newest scores may be among what was not read." for gap in file.gaps)
    for records in file.snapshots:
        findings = Findings(records.snapshot, warnings=[DRAWN_ALIKE, *file.notes])
        if warning := _label_mix_warning(records, task):
            findings.warnings.append(warning)
        if records.id is not None and (units := len(set(records.id))) < len(records.id):
            findings.warnings.append(
                f"The {len(records.id):,} rows have only {units:,} ids. Rows that share an id "
                "count once, with their mean score."
            )
        slices = _class_slices(records, file, findings)
        sample = Sample(records.member, records.id, records.cohorts, slices=slices)
        scores, losses, made = _attack(records, file, findings)
        if records.logits is not None and records.label is not None:
            members = records.logits[records.member], records.label[records.member]
            sample = replace(sample, doubts=tuple(doubts_of(task, *members)))
            _report_utility(findings, task, records.logits, records.label, records.member)
        if primary in scores and (scores[primary] == scores[primary][0]).all():
            findings.warnings.append(
                f"The {primary} attack gives every record the same score, so it can "
                "find nothing. Check how the file was made."
            )
        if records is file.snapshots[-1]:
            deciding = [scores[name] for name in {primary, *made} if name in scores]
            unsure += _leaking_part(records, deciding, settings)
            sample = replace(sample, doubts=sample.doubts + unsure)
        judge.audit(
            findings,
            sample,
            scores,
            end_of_window=True,
            losses=losses,
            drifting=None,
            deciding=made,
        )
        passed = findings.verdict and findings.verdict.status == "within budget"
        if records.snapshot in file.rivals and not passed:
            unsure = (
                f"By its name {quoted(records.snapshot)} may be the newest snapshot, and it does "
                "not pass. Name the snapshots by whole numbers, or by dates as 2025-01-31.",
            )
        yield findings


def _leaking_part(
    records: ScoredRecords, scores: list[Array], settings: AlertSettings
) -> tuple[str, ...]:
    """Parts may be of several models, and then those that pass would hide one that leaks."""
    if not records.parts:
        return ()
    comparisons = Comparisons(Sample(records.member, records.id, {}), UnitKeys())
    for (name, rows), values in product(records.parts.items(), scores):
        tail, roc = settings.alpha / len(records.parts) / len(scores), comparisons.roc(values, rows)
        if roc is not None and roc.auc().alert_bounds(tail)[0] > settings.budget:
            return (f"Of the parts, {quoted(name)} alone is over the budget. {ONE_MODEL}",)
    return ()


def _report_utility(
    findings: Findings, task: Task, outputs: Array, y: Array, member: Array
) -> None:
    for split, side in (("member", member), ("holdout", ~member)):
        report_headline(findings, task, {"cohort": ALL, "split": split}, outputs[side], y[side])
    report_utility(findings, task, ALL, outputs[~member], y[~member])


def _primary(records: ScoredRecords, task: Task) -> str:
    if records.ref_loss is not None:
        return task.calibrated[0]
    return "score" if records.score is not None and records.loss is None else "loss"


def _attack(
    records: ScoredRecords, file: ScoreFile, findings: Findings
) -> tuple[dict[str, Array], Array | None, list[str]]:
    """The scores of every attack that the file allows, its losses, and the attacks that decide."""
    scores, losses, references, task = {}, records.loss, records.ref_loss, file.task
    names, evidence = ["learned", *(n for n in task.attacks if n in records.signals)], None
    if records.logits is not None and records.label is not None:
        evidence = evidence_in(task, records.logits, records.label)
        names = _ON_OUTPUTS if task.class_logits else ["loss", *task.attacks, "learned"]
    elif losses is not None and (references is not None or records.signals):
        nothing = np.empty((len(losses), 0)), np.zeros(len(losses), int)
        evidence = Evidence(*nothing, margins=margin_of_loss(losses), signals=records.signals)
    if evidence is not None:
        cohort = np.zeros(len(records.member), int)
        for number, rows in enumerate(records.cohorts.values()):
            cohort[rows] = number
        offline = None if references is None else margin_of_loss(references)[None]
        evidence = replace(evidence, offline=offline, unit=records.id, cohort=cohort)
        names = [
            *names,
            *["lira_offline"] * (references is not None and "lira_offline" in task.calibrated),
        ]
        choice = AttackChoice({name: ATTACKS[name] for name in names}, _primary(records, task))
        scores = choice.run(evidence, records.member, findings, isolated)
        if losses is None and "loss" in scores:
            losses = loss_of(scores["loss"])
            if file.from_probabilities:
                losses = _stated_losses(evidence, losses)
                scores["loss"] = -losses
    if records.loss is not None:
        scores.pop("loss", None)
        scores = {"loss": -records.loss, **scores}
    if records.score is not None:
        scores["score"] = records.score
    if references is not None and losses is not None:
        if "rmia_offline" in task.calibrated:
            scores["rmia_offline"] = rmia_from_losses(losses, references[None])
        scores["loss_difference"] = difference(references, losses) * records.signals.get(
            "tokens", 1
        )
    possible = {*scores, *(names if evidence is not None else ())}
    return scores, losses, [name for name in EVERY_DEFAULT if name in possible]


def _stated_losses(evidence: Evidence, from_margins: Array) -> Array:
    """-ln p as the file states it, so that equal probabilities tie whatever the others round to.

    Only where p has rounded to 1, or nearly, do the other classes know better.
    """
    stated = -evidence.logits[np.arange(len(evidence.labels)), evidence.labels]
    return np.where(stated > _SATURATED, stated, np.minimum(from_margins, _SATURATED))


def _class_slices(records: ScoredRecords, file: ScoreFile, findings: Findings) -> tuple[Slice, ...]:
    if records.label is None:
        return ()
    task = file.task if records.logits is not None else Classification(file.classes)
    present = target_groups(task, records.label, np.arange(len(records.member)))
    if len(present) > MAX_CLASS_SLICES:
        findings.warnings.append(
            f"Only the {MAX_CLASS_SLICES} commonest of {len(present):,} classes have readings and "
            "alerts of their own. The verdict counts the others too."
        )
    ranked = sorted(present, key=lambda group: (-len(group[1]), group[0]))
    return tuple(slices_of("mia_class_auc", {}, "class", ranked, MAX_CLASS_SLICES))


def _label_mix_warning(records: ScoredRecords, task: Task) -> str | None:
    """Pearson's chi-squared test within cohorts, which are what the AUC compares."""
    if records.label is None:
        return None
    strata = records.label if records.logits is None else task.strata(records.label)
    statistic, freedom, distances, sizes = 0.0, 0, [], []
    for rows in records.cohorts.values() or [np.arange(len(records.member))]:
        if records.id is not None:
            # One person's rows are not independent draws, so one of them stands for all.
            rows = np.fromiter(dict(zip(records.id[rows], rows, strict=True)).values(), np.intp)
        member = records.member[rows]
        share = member.mean()
        if share in (0, 1):
            continue
        label = strata[rows]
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
