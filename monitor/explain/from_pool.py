"""An audit's pool and scores as the plain records that an explanation is made from."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from ...streams.batch import Array
from ...streams.categories import category_codes
from ...streams.columns.cells import canonical, column_of
from ...streams.columns.convert import UNKNOWN
from ...streams.tables.names import fold, tidy
from ...streams.tables.piece import Piece
from ...streams.tasks import task_of
from ..alerts.settings import AlertSettings
from ..audit_scores import AuditScores
from ..pool.pool import Pool, Pooled
from ..readings import Findings
from .audited import AuditedRecords
from .explanation import explain
from .result import Explanation

_FEW_VALUES = 1000
_FEWEST_AMOUNTS = 20
"""Different numbers from which an attribute is taken for an amount, and not for categories."""
_UNNAMED = (
    "A run stores categories as codes, and those shown as #… were not found in its data. A column "
    "in data.attributes is stored with its names."
)


@dataclass
class ScoredPool:
    """The records of the cohorts, without those that only fill up a rare slice."""

    rows: Pooled
    scores: AuditScores
    notes: list[str] = field(default_factory=list)

    @staticmethod
    def of(pool: Pool, scores: AuditScores) -> "ScoredPool":
        assert pool.rows is not None
        rows = pool.rows[np.concatenate(list(pool.core.values()))]
        _, own, scored = np.intersect1d(rows.serial, scores.serial, return_indices=True)
        note = "The audit saw only a sample of the older cohorts, as monitor.interim_pool asks."
        return ScoredPool(rows[own], scores[scored], [note] * (len(own) < len(rows)))

    def note_releases(self, audit: Findings | None, budget: float) -> None:
        """A verdict can rest on that attack, which no one snapshot's scores show."""
        aucs = audit.select("mia_release_auc") if audit else []
        auc = max(aucs, key=lambda reading: reading.value, default=None)
        if auc and auc.value > budget:
            self.notes.append(
                f"An attacker who also kept the earlier model has AUC {auc.value:.2f} on new "
                "records, which this explanation does not cover. Let more records arrive between "
                "releases, or release only one model."
            )

    def features(self, source: Iterable[Piece] = ()) -> dict[str, pa.Array]:
        """None of an image or a text. `source` has rows like the run's, to name the categories."""
        x, schema, text = self.rows.records.x, self.scores.schema, self.rows.records.attributes
        if x.ndim != 2 or schema.text:
            return {}
        names = schema.features or [f"x[{at}]" for at in range(x.shape[1])]
        coded = {names[at]: x[:, at] for at in schema.categorical if names[at] not in text}
        known, columns = _category_names(coded, source), {}
        for at, name in enumerate(names):
            if name in coded:
                columns[name] = self._named(coded[name], known[name])
            else:
                columns[name] = _text(text[name]) if at in schema.categorical else _short(x[:, at])
        return columns

    def attributes(self) -> dict[str, pa.Array]:
        records = self.rows.records
        named = {name: each for name, each in records.attributes.items() if name.isprintable()}
        return {name: _amounts_or_text(values) for name, values in named.items()}

    def cohorts(self) -> pa.Array:
        named = self.rows.records.cohort
        return pa.array(self.rows.cohort if named is None else named, pa.string())

    def explain(
        self,
        columns: Mapping[str, pa.Array | pa.ChunkedArray],
        features: Sequence[str],
        alerts: AlertSettings,
        model: str,
        *,
        by: Iterable[str],
        ids: bool,
        label: str | None,
    ) -> Explanation:
        """`features` are the `columns` that the model sees. `by` may name the `label` column."""
        rows, scores, records = self.rows, self.scores, self.rows.records
        if len(set(map(tidy, columns))) == len(columns):  # a CSV file's names may keep a space
            columns = {tidy(name): column for name, column in columns.items()}
            features = [*map(tidy, features)]
        # A user's reference may know classes that the model does not.
        alike = scores.reference is not None and scores.reference.shape == scores.logits.shape
        task, reference = task_of(scores.schema), scores.reference if alike else None
        errors = [
            None if each is None or task.class_logits else task.errors(each, records.y)
            for each in (scores.logits, reference)
        ]
        audited = AuditedRecords(
            columns=pa.table(dict(columns)),
            label=task.strata(records.y),
            classes=task.strata_names,
            member=rows.member,
            unit=rows.unit,
            ids=rows.unit if records.id is None else records.id,
            scores=scores.attacks,
            logits=scores.logits,
            reference_logits=reference,
            errors=errors[0],
            reference_errors=errors[1],
            repeated=rows.copied,
            budget=alerts.budget,
            exposure=alerts.exposure,
            model=model,
            features=features,
        )
        known = {fold(name): name for name in columns} | ({fold(label): "label"} if label else {})
        names = [by] if isinstance(by, str) else map(str, by)
        asked = [name if name in columns else known.get(fold(name), name) for name in names]
        found = explain(audited, by=asked, ids=ids)
        return replace(found, notes=(*found.notes, *dict.fromkeys(self.notes)))

    def _named(self, codes: Array, known: Mapping[float, str]) -> pa.Array:
        values, places = np.unique(codes, return_inverse=True)
        present = values[~np.isnan(values)].tolist()
        if not known.keys() >= set(present):
            self.notes.append(_UNNAMED)
        names = [known.get(code, f"#{int(code):06x}") for code in present]
        return pa.array([*names, None], pa.string()).take(places)


def _category_names(
    coded: Mapping[str, Array], source: Iterable[Piece]
) -> dict[str, dict[float, str]]:
    """By column and code. It reads no further than it must."""
    wanted = {name: set(codes[~np.isnan(codes)].tolist()) for name, codes in coded.items()}
    known: dict[str, dict[float, str]] = {name: {} for name in coded}
    for piece in source if coded else ():
        for name in (name for name in coded if len(known[name]) < len(wanted[name])):
            texts = canonical(column_of(piece, name)).unique().drop_null().to_pylist()
            pairs = zip(category_codes(texts).tolist(), texts, strict=True)
            known[name] |= {code: text for code, text in pairs if code in wanted[name]}
        if all(len(known[name]) == len(wanted[name]) for name in coded):
            break
    return known


def _short(values: Array) -> pa.Array:
    """A common value as it was written: in 32 bits, 0.1 has become 0.10000000149."""
    distinct, places = np.unique(values, return_inverse=True)
    if len(distinct) > _FEW_VALUES:
        return pa.array(values, from_pandas=True)
    return pa.array(distinct.astype(str).astype(np.float64)[places], from_pandas=True)


def _text(values: Array) -> pa.Array:
    return pa.array(values, pa.string(), mask=values == UNKNOWN)


def _amounts_or_text(values: Array) -> pa.Array:
    if len((text := _text(values)).unique()) >= _FEWEST_AMOUNTS:
        with suppress(pa.ArrowException):
            return text.cast(pa.float64())
    return text
