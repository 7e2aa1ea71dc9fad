"""Copies of one record under several units. A holdout whose copy was trained on hides leakage."""

from ...streams.batch import Array
from ..readings import ALL, RECENT, Findings
from ..scene import Scene

WARNING_SHARE = 0.01


def copies(scene: Scene, findings: Findings, copied: Array) -> None:
    worst, where = 0.0, ""
    for cohort, rows in scene.cohorts.items():
        findings.add("copied_records", {"cohort": cohort}, copied[rows].sum())
        if len(rows) and cohort not in (ALL, RECENT) and copied[rows].mean() > worst:
            worst, where = copied[rows].mean(), cohort
    if worst >= WARNING_SHARE:
        findings.warnings.append(
            f"{worst:.0%} of the audited records of cohort {where} have an exact copy under "
            "another unit, so the readings may be too low. If copies are the same person's "
            'record, start a new run with holdout.unit = "content".'
        )
