"""What the attacks get to see of the pool, with whatever references are at hand."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from ...attacks.evidence import Evidence
from ...learners.interfaces import Model
from ...streams.batch import Array
from ...streams.holdout import Holdout
from ...streams.seeds import derive_seed
from ..attempts import attempt
from ..audit_settings import AuditSettings
from ..margins import evidence_in, margins_in, margins_of
from ..pool.pool import Pooled
from ..readings import Findings
from ..scene import References, Scene
from .perturbations import DISTANT, FEW, MANY, AskPerturbed, near_and_distant, perturbed


def try_evidence(
    scene: Scene, rows: Pooled, references: References, settings: AuditSettings, findings: Findings
) -> Evidence | None:
    """Without references if they fail, and none at all if the model does."""
    found = []

    def gather(references: References) -> None:
        found.append(gather_evidence(scene, rows, references, settings.holdout))

    if attempt("model", findings, partial(gather, References())) and references:
        if not any(attack.online for attack in settings.attack_choice.attacks.values()):
            references = replace(references, online=())
        attempt("references", findings, partial(gather, references))
    return found[-1] if found else None


def gather_evidence(
    scene: Scene, rows: Pooled, references: References, holdout: Holdout
) -> Evidence:
    def margins(models: Sequence[Model]) -> Array | None:
        found = [margins_of(scene.task, model, scene.records) for model in models]
        return np.stack(found) if found else None

    coins = [holdout.online_coins(rows.unit, number) for number in range(len(references.online))]
    return replace(
        evidence_in(scene.task, scene.logits, scene.records.y),
        prior=rows.prior,
        offline=margins(references.offline),
        online=margins(references.online),
        online_trained=np.stack(coins) if coins else None,
        unit=rows.unit,
        cohort=rows.cohort,
    )


def with_perturbations(
    evidence: Evidence,
    scene: Scene,
    rows: Array,
    settings: AuditSettings,
    findings: Findings,
    ask: AskPerturbed | None,
) -> Evidence:
    """With the margins of copies of these rows. A model that refuses them costs only those."""
    if evidence.unit is not None:  # Or the copies would depend on how partitions interleaved.
        rows = rows[np.lexsort((scene.records[rows].content(), evidence.unit[rows]))]
    x, labels = scene.records.x, scene.records.y[rows]
    image, count = x.ndim == 4, settings.monitor.perturbations
    if count is None:
        count = FEW if image or evidence.offline is not None else MANY + DISTANT
    margins = np.full((count, len(x)), np.nan)
    random = np.random.default_rng(derive_seed(settings.holdout.key, "perturbations"))

    def gather() -> None:
        if ask is None:
            answers = map(scene.model.scores, perturbed(x[rows], random, image=image))
        else:
            answers = ask(rows, random)
        margins[:, rows] = [margins_in(scene.task, each, labels) for each in islice(answers, count)]

    if count and len(rows) and attempt("perturbations", findings, gather):
        near, distant = (margins, None) if image else near_and_distant(margins)
        return replace(evidence, perturbed=near, distant=distant)
    return evidence
