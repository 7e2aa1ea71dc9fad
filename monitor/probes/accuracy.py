"""Accuracy on members and on holdouts. The gap between them is what simple attacks feed on."""

from ..readings import Findings
from ..scene import Scene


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
