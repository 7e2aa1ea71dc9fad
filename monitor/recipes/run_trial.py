"""The last audit of a run, as a candidate of a comparison."""

from dataclasses import replace

import numpy as np

from ...attacks.replicates import Replicated
from ...streams.errors import RunError
from ..alerts.worst import deciding, height
from ..history.history import History
from ..leakage.comparisons import Comparisons, UnitKeys
from ..leakage.sample import Sample
from ..settings import MonitorSettings
from .folds import PAIRS
from .trial import RecipeTrial, replicated_utilities


def trial_of(history: History, settings: MonitorSettings) -> RecipeTrial:
    """Its parts are fifths of the audited units, which runs on the same coins share."""
    findings, stored = history.audit(), history.scored_pool(settings.pool)
    if findings is None or findings.verdict is None or stored is None:
        raise RunError("its last snapshot has no audit.")
    scores, pool = stored[0], replace(stored[1], unit_records=settings.unit_records)
    attacks = deciding(findings.readings, findings.verdict.attack)
    aucs = [auc for attack in attacks for auc in findings.select("mia_auc", attack=attack)]
    if scores.snapshot != findings.snapshot or pool.rows is None or not aucs:
        raise RunError(f"its last snapshot could not be attacked. {findings.verdict.reason}")
    worst, rows = max(aucs, key=height), pool.rows[np.isin(pool.rows.serial, scores.serial)]
    pool = replace(pool, rows=rows)  # an audit within a window may have scored only a sample
    scores, part = scores[np.searchsorted(scores.serial, rows.serial)], rows.priority % PAIRS
    comparisons = Comparisons(Sample(rows.member, rows.unit, pool.core, pool.recent), UnitKeys())
    own, values = comparisons.rows[worst.labels["cohort"]], scores.attacks[worst.labels["attack"]]
    rocs = (comparisons.roc(values, own[part[own] == each]) for each in range(PAIRS))
    leakage = Replicated(worst.value, np.array([r.auc().value if r else np.nan for r in rocs]))
    core = np.concatenate(list(pool.core.values()))
    held = core[~rows.member[core]]
    utility = replicated_utilities(pool.task, scores.logits[held], rows.records.y[held], part[held])
    return RecipeTrial(findings, worst.labels["attack"], leakage, utility, attacks)
