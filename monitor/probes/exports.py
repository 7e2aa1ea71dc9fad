"""Files about single records, which the monitor writes only on request."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np

from ...attacks.evidence import Evidence
from ...attacks.scores import loss_of
from ...streams.batch import Array
from ...streams.dataset import Schema
from ...streams.erasure.owners import owners_of
from ...streams.tasks import task_of
from ..attempts import attempt
from ..audit_settings import AuditSettings
from ..pool.pool import Pool, Pooled
from ..readings import INTERIM, Findings
from ..score_file.writer import write_exposed, write_outputs


def export_files(
    settings: AuditSettings,
    findings: Findings,
    pool: Pool,
    schema: Schema,
    evidence: Evidence | None,
    scores: Mapping[str, Array],
) -> None:
    assert pool.rows is not None
    rows = np.concatenate(list(pool.core.values()))
    if evidence is not None and settings.monitor.outputs:
        export = partial(export_outputs, settings.folder, findings, pool.rows, rows)
        attempt("export_outputs", findings, partial(export, evidence, schema))
    whole = INTERIM not in findings.details
    if settings.monitor.exposed and whole and settings.attack_choice.primary in scores:
        export = partial(export_exposed, settings.folder, pool.rows, rows, settings.monitor.exposed)
        attempt("export_exposed", findings, partial(export, scores[settings.attack_choice.primary]))


def export_outputs(
    run: Path, findings: Findings, pool: Pooled, rows: Array, evidence: Evidence, schema: Schema
) -> None:
    (run / "outputs").mkdir(exist_ok=True)
    reference = None
    if evidence.offline is not None:
        # The loss of the references' mean probability, which is what RMIA divides by.
        losses = loss_of(evidence.offline[:, rows])
        reference = np.maximum(0, np.log(len(losses)) - np.logaddexp.reduce(-losses, axis=0))
    if evidence.margins is None:
        names = (f"logit_{name}" for name in schema.classes)
        outputs = dict(zip(names, evidence.logits.T, strict=True))
    else:
        outputs = {"loss": loss_of(evidence.margins), **evidence.signals}
    write_outputs(
        run / "outputs" / f"{findings.snapshot}.parquet",
        ids=pool.unit[rows],
        member=pool.member[rows],
        cohort=pool.cohort[rows],
        labels=np.array(task_of(schema).strata_names, object)[evidence.labels[rows]],
        outputs={name: column[rows] for name, column in outputs.items()},
        ref_loss=reference,
        snapshot=findings.snapshot,
        records=_record_ids(pool)[rows],
        owners=owners_of(pool.records[rows]),
    )


def export_exposed(run: Path, pool: Pooled, rows: Array, count: int, scores: Array) -> None:
    members = rows[pool.member[rows]]
    write_exposed(
        run / "exposed.csv",
        ids=_record_ids(pool)[members],
        cohort=pool.cohort[members],
        scores=scores[members],
        count=count,
    )


def _record_ids(pool: Pooled) -> Array:
    return pool.unit if pool.records.id is None else pool.records.id
