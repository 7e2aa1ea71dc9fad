"""The fit to members and to holdouts. The gap between them is what simple attacks feed on."""

from ..readings import ALL, RECENT, Findings
from ..scene import Scene
from ..utility import report_headline, report_utility


def accuracy(scene: Scene, findings: Findings) -> None:
    task, outputs, y = scene.task, scene.logits, scene.records.y
    for cohort, rows in scene.cohorts.items():
        members, holdouts = rows[scene.member[rows]], rows[~scene.member[rows]]
        for split, side in (("member", members), ("holdout", holdouts)):
            labels = {"cohort": cohort, "split": split}
            report_headline(findings, task, labels, outputs[side], y[side])
        if cohort in (ALL, RECENT):
            report_utility(findings, task, cohort, outputs[holdouts], y[holdouts])
