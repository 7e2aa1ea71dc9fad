"""One phase: a partition is learned as one window, and the model is then measured."""

import math
from collections.abc import Callable
from dataclasses import replace

from ...learners.factory import build_learner, build_model
from ...learners.interfaces import WEIGHTS, LearnerContext
from ...learners.objectives.nonmembers import set_aside
from ...learners.recipe import Recipe
from ...learners.settings import ReferenceSettings
from ...learners.snapshots.model_sets import LEARNER, MODEL, selections, shares_of
from ...monitor.probes.perturbations import FEW
from ...monitor.readings import Findings
from ...streams.seeds import derive_key
from ..cells import Cell, Parts, Setup, Step
from ..records import Records, first_records
from ..timing import Seconds, epoch_time, scoring_time
from .grid import JOINT
from .measures import MOST_AUDITED, MOST_TESTS, measure_phase

_PARTITION = 12_500
_PHASES = 4
_TIMED_RECORDS = 4000


def train(
    step: Step, records: Records, parts: Parts | None, progress: Callable[[float], None]
) -> tuple[Findings, Parts]:
    recipe, labels = _recipe(step.cell.setup), step.cell.labels
    joint = labels["training"] == JOINT
    seen = labels["order"][: None if joint else step.number]
    key = derive_key(step.key, "learner", MODEL)
    learner = build_learner(recipe, records.schema, key, b"", LearnerContext(holdout=step.holdout))
    if parts is None:
        learner.begin()
    else:
        learner.restore(parts)
    window = records.training if joint else records.training[records.training.cohort == seen[-1]]
    chosen = selections(LEARNER, step.holdout, ReferenceSettings.model_construct())
    own = shares_of(window, step.holdout, chosen)[MODEL]
    for epoch, _ in enumerate(learner.learn(own, step.number, 1), 1):
        progress(epoch / recipe.learner.epochs)

    parts = learner.snapshot()
    model = build_model(recipe, records.schema, recipe.learner.device, b"")
    model.load(parts[WEIGHTS])
    findings = Findings(str(step.number))
    if not step.cell.setup.held_out:  # every record is then taken for a member
        aside = set_aside(recipe, step.holdout, records.training)
        records = replace(records, training=records.training[~aside])
    measure_phase(findings, model, records, step.holdout, seen)
    facts = learner.facts()
    if recipe.dp.enabled:
        findings.add("epsilon_spent", {}, facts["epsilon_spent"])
    if dropped := facts.get("clients_dropped_total"):
        findings.warnings.append(f"Times that a client was left out of a round: {dropped:,}.")
    return findings, parts


def estimate(cell: Cell) -> Seconds:
    setup = cell.setup
    schema, sample, size = first_records(setup.data, _TIMED_RECORDS)
    assert size is not None
    partition = size / _PHASES
    trained = (size if cell.labels["training"] == JOINT else partition) * (1 - setup.roles.share)
    audited = partition * 2 * setup.roles.share if setup.held_out else partition
    most = MOST_AUDITED if setup.held_out else MOST_AUDITED / 2
    copies = FEW if setup.held_out else 0
    scored = min(audited, most) * ((_PHASES + 1) / 2 + copies) + min(size, MOST_TESTS)
    learner = setup.learner
    epoch = epoch_time(setup, schema, sample, math.ceil(trained + min(learner.buffer, trained)))
    scoring = scoring_time(learner.model, learner.device, schema, sample, math.ceil(scored))
    return epoch * learner.epochs + scoring


def _recipe(setup: Setup) -> Recipe:
    return setup.recipe(min(setup.data.limit or _PARTITION, _PARTITION))
