"""From the fits of one recipe to its findings."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...attacks.delong import Auc
from ...attacks.estimate import TAIL
from ...attacks.evidence import Attack, Evidence
from ...attacks.replicates import Replicated
from ...attacks.scores import learned, loss_of
from ...attacks.scores.margin import class_margins, own_margins
from ...learners.settings import ReferenceSettings
from ...streams.batch import Array
from ...streams.errors import InputError
from ...streams.tasks import Task
from ...streams.tasks.regression import Regression
from ..alerts.judge import Judge
from ..alerts.misuse import doubts_of
from ..alerts.sentences import undated
from ..api.outputs import aligned
from ..attack_choice import AttackChoice, choose_attacks
from ..attempts import isolated
from ..leakage.comparisons import UnitKeys
from ..leakage.crossed import CrossedComparisons, by_pair
from ..leakage.sample import Sample, Slice, slices_of
from ..margins import evidence_in, margins_in
from ..notebook import interval
from ..pool.pool import commonest
from ..pool.slices import target_groups
from ..probes.perturbations import FEW, MANY, near_and_distant
from ..readings import ALL, RECIPE, Findings
from ..utility import report_headline, report_utility, utilities
from .fits import REFERENCES, TASKS, Answers, FoldFit
from .folds import FOLDS, PAIRS, Folds

SMALL = 2000
"""Units under which the attacks that subtract the reference are not held to an upper bound."""
_SUBTRACTING = ("lira_offline", "loss_difference")
_SHUFFLES = 8
"""A model that has found next to nothing resembles a fit to shuffled targets up to 1 time in 4."""
_CLEARLY = 0.05
"""Over the budget, where one of them blocks a pass even if its lower bound does not."""
_NOTE = (
    f"This judges a way of training over {FOLDS} models, each of which lacked a tenth of the "
    "records, and not one set of weights."
)

RunTasks = Callable[[Sequence[FoldFit]], Iterable[tuple[FoldFit, Answers]]]


@dataclass(frozen=True, eq=False)
class RecipeTrial:
    """One candidate of a comparison. All are measured on the same parts of the same units."""

    findings: Findings
    attack: str
    """The worst."""
    leakage: Replicated
    utility: Mapping[str, Replicated]
    deciding: Sequence[str]
    """The attacks whose upper bounds a pass rests on."""


def copies_for(folds: Folds) -> int:
    if folds.options.text:
        return 0
    usual = MANY if _is_small(folds) and not folds.images else FEW
    return usual if (asked := folds.options.monitor.perturbations) is None else asked


def attacks_for(folds: Folds) -> AttackChoice:
    """In a small table a reference lacks only a few dozen of a model's rows. Subtracting it then
    shows every one of them a little, whatever the model, and by too unsteady an amount to bound.
    Whoever names one of those attacks is held to them all the same.
    """
    options, references = folds.options, ReferenceSettings(offline=1, online=0)
    choice = choose_attacks(options.monitor.attacks, references, options.task)
    if not _is_small(folds) or set(choice.named) & {*_SUBTRACTING, "learned"}:
        return choice
    alone = Attack(
        lambda evidence: learned(replace(evidence, offline=None)), fitted=True, classes=False
    )
    deciding = tuple(name for name in choice.deciding if name not in _SUBTRACTING)
    primary = next(name for name in (choice.primary, "rmia_offline", "loss") if name in deciding)
    return AttackChoice(choice.attacks | {"learned": alone}, primary, deciding, choice.named)


def try_recipe(folds: Folds, choice: AttackChoice, run: RunTasks) -> RecipeTrial:
    answers, task = dict(run(TASKS)), folds.adapter.task
    findings = Findings(RECIPE, warnings=list(folds.warnings), details={RECIPE: True})
    findings.warnings += {each.warning for each in answers.values() if each.warning}
    findings.add("references", {}, 1)
    evidence, sample = _evidence(folds, answers), _sample(folds)
    scores = choice.run(evidence, sample.member, findings, isolated)
    crossed, rows = CrossedComparisons(sample, UnitKeys()), np.arange(len(sample.member))
    aucs = {name: each for name in scores if (each := crossed.by_model(scores[name], rows))}
    leakage = {name: Replicated(by_pair(each).mean(), by_pair(each)) for name, each in aucs.items()}
    # A text has no label that could be changed.
    if task.target != "text" and not any(map(_shows_members, leakage.values())):
        _check_learns(task, answers[REFERENCES[-1]], run)

    (inside, outside), budget = np.split(evidence.logits, 2), folds.options.alerts.budget
    doubts = [*doubts_of(task, inside, folds.labels), *_leaky_models(aucs, folds, choice)]
    doubts += [
        f"The {name} attack's AUC is {auc.value:.3f}, well over the budget of {budget:g}. A model "
        "that leaks less, or more records, would lift this."
        for name, auc in leakage.items()
        if name not in choice.deciding and auc.value >= budget + _CLEARLY
    ]
    Judge(folds.options.alerts, choice.primary, coins=False).audit(
        findings,
        replace(sample, doubts=tuple(doubts)),
        scores,
        end_of_window=False,
        losses=loss_of(own_margins(evidence)),
        drifting=None,
        deciding=choice.deciding,
    )
    _as_of_a_recipe(findings, choice)
    for split, logits in (("member", inside), ("holdout", outside)):
        report_headline(findings, task, {"cohort": ALL, "split": split}, logits, folds.labels)
    findings.warnings += task.warnings(outside)
    report_utility(findings, task, ALL, outside, folds.labels)

    utility = replicated_utilities(task, outside, folds.labels, folds.fold // 2)
    own = np.reshape([answers[FoldFit((fold,))].score for fold in range(FOLDS)], (-1, 2)).mean(
        axis=1
    )
    if not np.isnan(own).all():
        utility["score"] = Replicated(float(np.nanmean(own)), own)
    worst = max(leakage, key=lambda name: leakage[name].value)
    auc = findings.select("mia_auc", attack=worst)[0].value
    return RecipeTrial(
        findings, worst, replace(leakage[worst], value=auc), utility, choice.deciding
    )


def replicated_utilities(
    task: Task, logits: Array, labels: Array, part: Array
) -> dict[str, Replicated]:
    """The rows are those of holdouts."""
    parts = [utilities(task, logits[part == each], labels[part == each]) for each in range(PAIRS)]
    return {
        name: Replicated(value, np.array([each.get(name, np.nan) for each in parts]))
        for name, value in utilities(task, logits, labels).items()
    }


def _is_small(folds: Folds) -> bool:
    return folds.rank.max() + 1 < SMALL


def _evidence(folds: Folds, answers: Mapping[FoldFit, Answers]) -> Evidence:
    """Every record as a member, and then every record as a holdout."""
    count, width = len(folds), max(each.logits.shape[1] for each in answers.values())
    logits, reference = np.empty((2 * count, width)), np.empty(count)
    perturbed = np.full((copies_for(folds), 2 * count), np.nan)
    for task, each in answers.items():
        rows, names = folds.of_pair(task.pair), [str(number) for number in range(width)]
        wide = aligned(each.logits, names[: each.logits.shape[1]], names)[0]
        if task in REFERENCES:
            reference[rows] = margins_in(folds.adapter.task, wide, folds.labels[rows])
            continue
        places = rows + count * (folds.fold[rows] == task.without[0])
        logits[places] = wide
        perturbed[:, places] = np.nan if each.perturbed is None else each.perturbed
    near, distant = (perturbed, None) if folds.images else near_and_distant(perturbed)
    return replace(
        evidence_in(folds.adapter.task, logits, np.concatenate([folds.labels] * 2)),
        offline=np.tile(reference, (1, 2)),
        unit=np.tile(folds.unit, 2),
        perturbed=None if np.isnan(perturbed).all() else near,
        distant=distant,
    )


def _sample(folds: Folds) -> Sample:
    rows, most = np.arange(2 * len(folds)), folds.options.monitor.slices

    def slices(metric: str, labels: Mapping[str, str], label: str, values: Array) -> list[Slice]:
        return slices_of(metric, labels, label, commonest(np.tile(values, 2), rows), most)

    groups = target_groups(folds.adapter.task, np.concatenate([folds.labels] * 2), rows)
    parts = slices_of("mia_class_auc", {}, "class", groups, most)
    for name, values in folds.attributes.items():
        parts += slices("mia_attribute_auc", {"attribute": name}, "value", values)
    # A model has the number of the fold that it lacks, and trains on the other one of the pair.
    model = np.concatenate([folds.fold ^ 1, folds.fold])
    return Sample(rows < len(folds), np.tile(folds.unit, 2), {}, slices=tuple(parts), model=model)


def _shows_members(auc: Replicated) -> bool:
    low = auc.estimate().low or 0
    return low - 0.5 > (auc.value - low) / 2


def _check_learns(predicted: Task, honest: Answers, run: RunTasks) -> None:
    """No sign of members is also what a model gives that has trained on the holdouts too."""
    unit = predicted.scale[1] if isinstance(predicted, Regression) and predicted.scale else 1
    faint = not predicted.class_logits and honest.logits.std(axis=0).max() < unit / 3
    for number in range(_SHUFFLES if faint else 1):
        task = replace(REFERENCES[-1], mislabelled=1 + number)
        try:
            misled = dict(run([task]))[task]
        except InputError:  # so it does read the labels
            return
        if not _are_alike(predicted, honest.logits, misled.logits):
            return
    raise InputError(
        f"{REFERENCES[-1]} gave much the same answers when it was repeated with every label "
        "changed. So fit returns a model that is already fitted, keeps what earlier calls were "
        "given, or trains on other records than it is given. It then knows the holdouts, and "
        "reads falsely safe. Train a new model on the given records alone."
    )


def _are_alike(task: Task, before: Array, after: Array) -> bool:
    if not task.class_logits:  # A fit to shuffled targets may point the same way, but is far off.
        return bool(np.linalg.norm(before - after) < np.linalg.norm(before - before.mean(0)) / 2)
    width = min(before.shape[1], after.shape[1])
    before, after = (np.exp(-loss_of(class_margins(each)))[:, :width] for each in (before, after))
    before, after = ((each - each.mean(axis=0)).round(9) for each in (before, after))
    return (before * after).sum() > 0.5 * np.linalg.norm(before) * np.linalg.norm(after)


def _leaky_models(
    aucs: Mapping[str, list[Auc]], folds: Folds, choice: AttackChoice
) -> Iterator[str]:
    """The model that ships may be like the worst of them, and not like their mean."""
    budget, tail = folds.options.alerts.budget, TAIL / (FOLDS * len(choice.deciding))
    for attack in (name for name in choice.deciding if name in aucs):
        for fold, auc in enumerate(aucs[attack]):
            if auc.alert_bounds(tail)[0] > budget > by_pair(aucs[attack]).mean():
                yield (
                    f"The {attack} attack's AUC on {FoldFit((fold,))} is {auc.value:.3f}, surely "
                    f"over the budget of {budget:g}, though the mean of all fits is not. The "
                    "training is unsteady, or fit keeps state between calls."
                )


def _as_of_a_recipe(findings: Findings, choice: AttackChoice) -> None:
    """Without the words and the readings that presume a run."""
    assert findings.verdict is not None
    reason = [findings.verdict.reason.replace("every cohort", "all records"), _NOTE]
    unbounded = [
        auc
        for name in _SUBTRACTING
        if name not in choice.deciding
        for auc in findings.select("mia_auc", attack=name)
    ]
    if unbounded and findings.verdict.status == "within budget":
        auc = max(unbounded, key=lambda reading: reading.value)
        reason.append(
            f"With under {SMALL:,} units, it does not bound an attacker who subtracts a model of "
            f"nearly the same records: {auc.labels['attack']} reads "
            f"{interval(auc.value, auc.low, auc.high)}. Name that in monitor.attacks to hold "
            "the recipe to it."
        )
    findings.verdict = replace(findings.verdict, reason=" ".join(reason))
    findings.readings[:] = [each for each in findings.readings if each.metric != "mia_auc_peak"]
    findings.gaps[:] = [gap for gap in findings.gaps if gap.metric != "privacy_drift"]
    findings.alerts[:] = [replace(alert, message=undated(alert)) for alert in findings.alerts]
