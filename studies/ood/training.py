"""One cell: learn the source domains as one window, keep the best epoch, and probe it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from ...attacks.share import Share
from ...learners.factory import build_learner, build_model
from ...learners.interfaces import WEIGHTS, Learner, LearnerContext, LoadableModel
from ...learners.settings import LearnerSettings
from ...learners.snapshots.model_sets import MODEL
from ...monitor.leakage.membership import add_estimate
from ...monitor.readings import ALL, Findings, Reading
from ...monitor.stability.evaluation import TRAIN
from ...monitor.stability.suite import probe_model
from ...monitor.stability.units import units_of
from ...monitor.stability.view import Part
from ...streams.batch import Batch
from ...streams.errors import RunError
from ...streams.seeds import derive_key, derive_seed
from ..cells import Parts, Step
from ..records import Records
from .tasks import ATTACK_SIZES, RANDOMISED_POINTS

VALIDATION, KEPT_EPOCH = "validation", "kept_epoch"


@dataclass(frozen=True)
class Kept:
    epoch: int
    accuracy: Share
    weights: bytes
    warning: str | None = None


def train(
    step: Step, records: Records, parts: Parts | None, progress: Callable[[float], None]
) -> tuple[Findings, None]:
    setup, schema, evaluation = step.cell.setup, records.schema, records.evaluation
    # DP divides by the expected size of a step, and here that counts base images.
    recipe = setup.recipe(len(set(units_of(records.training))))
    validation = evaluation[evaluation.split == VALIDATION]  # only source domains have any
    key = derive_key(step.key, "learner", MODEL)
    context = LearnerContext(evaluation=lambda: [validation])
    learner = build_learner(recipe, schema, key, b"", context)
    model = build_model(recipe, schema, setup.learner.device, b"")
    epochs = setup.learner.epochs
    kept = best_epoch(learner, model, records.training, validation, lambda n: progress(n / epochs))

    model.load(kept.weights)
    # The attribute attacker is fitted on every domain's training split, so they are treated alike.
    fitting = evaluation.split == TRAIN
    findings = probe_model(
        model,
        schema,
        _as_trained(records.training, setup.learner),
        [_as_trained(evaluation[fitting], setup.learner), evaluation[~fitting]],
        setup.probes,
        derive_seed(step.key, "probes"),
        attack_size=ATTACK_SIZES[step.cell.labels["data"]],
        points=RANDOMISED_POINTS,
    )
    findings.readings = [r for r in findings.readings if not r.metric.startswith("probe_")]
    labels = {"cohort": ALL, "split": VALIDATION}
    add_estimate(findings, "accuracy", labels, kept.accuracy.estimate())
    facts: dict[str, float] = {KEPT_EPOCH: kept.epoch}
    if setup.dp.enabled:  # of all epochs, since the choice among them depends on all
        facts["epsilon_spent"] = learner.facts()["epsilon_spent"]
    for metric, value in facts.items():
        findings.readings.append(Reading(findings.snapshot, findings.time, metric, {}, value))
    if kept.warning:
        findings.warnings.append(f"{step.cell.name}: {kept.warning}")
    return findings, None


def best_epoch(
    learner: Learner,
    model: LoadableModel,
    training: Batch,
    validation: Batch,
    done: Callable[[int], None],
) -> Kept:
    """The first epoch with the highest validation accuracy."""
    kept, sound = None, 0
    learner.begin()
    try:
        for epoch, _ in enumerate(learner.learn(training, 1, 1), 1):
            model.load(weights := learner.snapshot()[WEIGHTS])
            accuracy = _accuracy(model, validation, epoch)
            if kept is None or accuracy.value > kept.accuracy.value:
                kept = Kept(epoch, accuracy, weights)
            done(sound := epoch)
    except RunError:
        if kept is None:
            raise
        # Weights that are no longer finite could never have validated best.
        warning = f"training diverged in epoch {sound + 1}, so the best earlier one is kept."
        return replace(kept, warning=warning)
    assert kept is not None
    return kept


def _accuracy(model: LoadableModel, validation: Batch, epoch: int) -> Share:
    try:
        return Part.of(model, validation).accuracy
    except ValueError as error:  # finite weights can still overflow the logits
        raise RunError(f"training diverged in epoch {epoch}: {error}.") from error


def _as_trained(records: Batch, settings: LearnerSettings) -> Batch:
    from ...learners.training.augment import training_copies

    return replace(records, x=training_copies(records.x, settings))
