"""The monitor's own probes on a bounded sample, and the share of the protocols that is shift."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import islice

import numpy as np

from ...attacks.evidence import Evidence
from ...attacks.scores import ATTACKS
from ...attacks.scores.margin import margin
from ...attacks.share import share_of
from ...learners.interfaces import Model
from ...monitor.leakage.comparisons import Comparisons, UnitKeys
from ...monitor.leakage.membership import measure, report_attack, report_counts
from ...monitor.leakage.sample import Sample
from ...monitor.pool.test_sample import draw_test_records
from ...monitor.probes.accuracy import accuracy
from ...monitor.probes.perturbations import FEW, perturbed
from ...monitor.probes.protocols import protocols
from ...monitor.readings import ALL, RECENT, Findings, Gap, Reading
from ...monitor.scene import Scene, Scored, logits_of
from ...monitor.settings import MonitorSettings
from ...streams.batch import Array, Batch
from ...streams.holdout import Holdout
from ...streams.seeds import derive_seed
from ...streams.tasks.classification import Classification
from ..records import Records

MOST_AUDITED = MonitorSettings.model_construct().pool
MOST_TESTS = MonitorSettings.model_construct().test_pool
SHIFT = "protocol_shift_auc"
"""`protocol_auc` with holdouts in the members' place. Above 0.5 it is shift, and no leak."""
FITTED = ("learned", "trained")
"""The attacks beside `loss`. Only `trained` reads the other classes' scores, which some defences
flatten on members alone."""


def measure_phase(
    findings: Findings, model: Model, records: Records, holdout: Holdout, seen: str
) -> None:
    """`seen` names the partitions that were trained on, the current one last."""
    parts = [_audited(records.training[records.training.cohort == c], holdout) for c in seen]
    pool = Batch.concat([batch for batch, _, _ in parts])
    member = np.concatenate([flags for _, flags, _ in parts])
    unit = np.concatenate([units for _, _, units in parts])
    tests = draw_test_records([records.evaluation], MOST_TESTS)
    assert tests is not None
    partitions = {name: np.flatnonzero(pool.cohort == name) for name in seen}
    cohorts = partitions | {RECENT: partitions[seen[-1]], ALL: np.arange(len(pool))}
    scored = Scored(*((batch.x, logits_of(model, batch)) for batch in (pool, tests)))
    scene = Scene(scored, pool, member, cohorts)

    accuracy(scene, findings)
    protocols(scene, findings, tests, set(seen))
    if holdout.settings.share:
        comparisons = Comparisons(Sample(member, unit, partitions, cohorts[RECENT]), UnitKeys())
        report_counts(findings, comparisons)
        leakage = measure(comparisons, scene.margins, uneven=comparisons.uneven())
        report_attack(findings, comparisons, "loss", leakage)
        _add_shift(findings, replace(scene, member=~member), tests, seen)
        _add_fitted(findings, model, scene, unit, holdout, seen[-1])
    else:
        findings.gaps = [gap for gap in findings.gaps if not _needs_holdouts(gap)]

    sizes = {(ALL, "uniform"): len(tests)}
    sizes[ALL, "additive"] = sum(int(np.sum(tests.cohort == name)) for name in seen)
    for name, rows in cohorts.items():
        members = int(member[rows].sum())
        sizes |= {(name, "member"): members, (name, "holdout"): len(rows) - members}
    findings.readings = [_with_interval(reading, sizes) for reading in findings.readings]


def _needs_holdouts(gap: Gap) -> bool:
    return gap.metric in Classification.utility and gap.labels.get("split") != "member"


def _audited(partition: Batch, holdout: Holdout) -> tuple[Batch, Array, Array]:
    """The monitor's sample of a partition, who of it is a member, and its units."""
    roles = holdout.roles(partition)
    if holdout.settings.share:
        rows, member, most = np.flatnonzero(roles.audited), roles.member, MOST_AUDITED
    else:
        rows, member, most = np.arange(len(partition)), ~roles.holdout, MOST_AUDITED // 2
    rows = rows[np.argsort(roles.priority[rows], kind="stable")[:most]]
    return partition[rows], member[rows], roles.unit[rows]


def _add_fitted(
    findings: Findings, model: Model, scene: Scene, unit: Array, holdout: Holdout, partition: str
) -> None:
    """Of the current partition only, which is where a run asks about perturbed copies too."""
    rows = scene.cohorts[RECENT]
    records, member, own = scene.records[rows], scene.member[rows], np.arange(len(rows))
    random = np.random.default_rng(derive_seed(holdout.key, "perturbations"))
    copies = islice(perturbed(records.x, random, image=records.x.ndim == 4), FEW)
    margins = np.stack([margin(model.scores(copy), records.y) for copy in copies])
    evidence = Evidence(
        scene.logits[rows], records.y, member=member, unit=unit[rows], perturbed=margins
    )
    comparisons = Comparisons(Sample(member, unit[rows], {partition: own}, own), UnitKeys())
    found = Findings(findings.snapshot, findings.time)
    for name in FITTED:
        leakage = measure(comparisons, ATTACKS[name].score(evidence), uneven=False)
        report_attack(found, comparisons, name, leakage)
    # In a study, `all` stands for all partitions seen.
    findings.readings += [each for each in found.readings if each.labels["cohort"] != ALL]
    findings.gaps += [each for each in found.gaps if each.labels["cohort"] != ALL]


def _add_shift(findings: Findings, swapped: Scene, tests: Batch, seen: str) -> None:
    own = Findings(findings.snapshot, findings.time)
    protocols(swapped, own, tests, set(seen))
    findings.readings += [replace(found, metric=SHIFT) for found in own.select("protocol_auc")]
    for gap in own.gaps:
        if gap.metric == "protocol_auc":
            findings.skip(SHIFT, gap.labels, "not enough data: no holdout or no test record")


def _with_interval(reading: Reading, sizes: Mapping[tuple[str, str], int]) -> Reading:
    """The monitor gives accuracies none."""
    if reading.metric != "accuracy":
        return reading
    total = sizes[reading.labels["cohort"], reading.labels["split"]]
    found = share_of(np.arange(total) < round(reading.value * total)).estimate()
    return replace(reading, low=found.low, high=found.high)
