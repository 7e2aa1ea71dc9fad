"""Members against a test set, as the Privacy Drift paper compares them.

The uniform test set holds every cohort in equal parts; the additive one, those met so far. Either
differs from a cohort's members in more than membership, so these readings never drive an alert.
"""

from collections.abc import Collection

import numpy as np

from ...attacks.roc import auc
from ...attacks.scores import threshold_accuracy
from ...streams.batch import Array, Batch
from ..margins import logits_of, margins_in
from ..readings import ALL, Findings
from ..scene import Scene
from ..utility import report_headline


def protocols(scene: Scene, findings: Findings, tests: Batch, met: Collection[str]) -> None:
    task, logits = scene.task, logits_of(scene.model, tests)
    margins = margins_in(task, logits, tests.y)
    own_strata, strata = task.strata(scene.records.y), task.strata(tests.y)
    cohorts = [None] * len(tests) if tests.cohort is None else tests.cohort
    chosen = {
        "uniform": np.arange(len(tests)),
        "additive": np.flatnonzero([c in met for c in cohorts]),
    }
    for protocol, others in chosen.items():
        if not len(others):
            reason = "no test record belongs to a cohort that was trained on"
            findings.skip("protocol_auc", {"protocol": protocol}, reason)
            continue
        split = {"cohort": ALL, "split": protocol}
        report_headline(findings, task, split, logits[others], tests.y[others])
        for cohort, rows in scene.cohorts.items():
            members, labels = rows[scene.member[rows]], {"protocol": protocol, "cohort": cohort}
            if not len(members):
                findings.skip("protocol_auc", labels, "not enough data: no member yet")
                continue
            found = auc(
                _by_group(scene.margins, scene.records, members), _by_group(margins, tests, others)
            )
            findings.add("protocol_auc", labels, found.value, found.low, found.high)
            balanced = threshold_accuracy(
                scene.margins[members], own_strata[members], margins[others], strata[others]
            )
            if balanced is None:
                findings.skip("protocol_accuracy", labels, "not enough data: one member")
            else:
                findings.add("protocol_accuracy", labels, balanced)


def _by_group(margins: Array, records: Batch, rows: Array) -> Array:
    if records.group is None:
        return margins[rows]
    _, group = np.unique(records.group[rows], return_inverse=True)
    return np.bincount(group, margins[rows]) / np.bincount(group)
