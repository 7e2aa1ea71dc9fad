"""What one audit knew of each record, which is all that an explanation needs of its models."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from ..attacks.evidence import Evidence
from ..streams.batch import Array
from ..streams.dataset import Schema
from .scene import References


@dataclass(frozen=True, eq=False)
class AuditScores:
    snapshot: str
    schema: Schema
    model: str | None
    """Its kind, where the run's config does not say."""
    serial: Array
    """Names each row in the pool."""
    attacks: Mapping[str, Array]
    logits: Array
    reference: Array | None
    """The first offline reference's logits."""

    def __getitem__(self, rows: Array) -> "AuditScores":
        return replace(
            self,
            serial=self.serial[rows],
            attacks={name: scores[rows] for name, scores in self.attacks.items()},
            logits=self.logits[rows],
            reference=None if self.reference is None else self.reference[rows],
        )


class ScoreKeeper:
    """Give its `references` to a measurement, which itself keeps only their margins."""

    def __init__(self, references: References) -> None:
        self._first, self._logits = references.offline[:1], None
        watched = [self, *references.offline[1:]] if self._first else []
        self.references = replace(references, offline=watched)

    def scores(self, x: Array) -> Array:
        self._logits = self._first[0].scores(x)
        return self._logits

    def kept(
        self,
        snapshot: str,
        schema: Schema,
        serial: Array,
        evidence: Evidence | None,
        attacks: Mapping[str, Array],
        model: str | None = None,
    ) -> AuditScores | None:
        """None if the model gave no answers."""
        if evidence is None:
            return None
        reference = None if evidence.offline is None else self._logits
        return AuditScores(snapshot, schema, model, serial, attacks, evidence.logits, reference)
