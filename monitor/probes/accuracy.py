"""Accuracy on members and on holdouts. The gap between them is what simple attacks feed on."""

from ..readings import ALL, RECENT, Findings
from ..scene import Scene
from ..utility import report_utility


def accuracy(scene: Scene, findings: Findings) -> None:
    right = scene.logits.argmax(axis=1) == scene.records.y
    for cohort, rows in scene.cohorts.items():
        member = scene.member[rows]
        for split, side in (("member", rows[member]), ("holdout", rows[~member])):
            labels = {"cohort": cohort, "split": split}
            if len(side):
                findings.add("accuracy", labels, right[side].mean())
            else:
                findings.skip("accuracy", labels, f"not enough data: no {split} yet")
        if cohort in (ALL, RECENT):
            holdouts = rows[~member]
            report_utility(findings, cohort, scene.logits[holdouts], scene.records.y[holdouts])
