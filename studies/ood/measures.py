"""The figures that the report takes from a cell's readings, in the units that it shows."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ...monitor.readings import Findings
from ...monitor.stability.ranks import AUGMENTED, SOURCES, TARGETS
from .tasks import SPURIOUS
from .training import KEPT_EPOCH, VALIDATION


@dataclass(frozen=True)
class Measure:
    name: str
    title: str
    metric: str
    labels: Mapping[str, str] = field(default_factory=dict)
    scale: float = 100
    digits: int = 1

    def of(self, findings: Findings, target: str | None = None) -> float | None:
        found = findings.one(self.metric, **self.labels)
        return None if found is None else self.scale * found.value


@dataclass(frozen=True)
class ByTarget(Measure):
    """Of the pooled targets, or of one."""

    domain_metric: str = ""
    domain_labels: Mapping[str, str] = field(default_factory=dict)

    def of(self, findings: Findings, target: str | None = None) -> float | None:
        if target is None:
            return super().of(findings)
        found = findings.one(self.domain_metric, domain=target, **self.domain_labels)
        return None if found is None else self.scale * found.value


class GeneralizationGap(ByTarget):
    def of(self, findings: Findings, target: str | None = None) -> float | None:
        trained, unseen = TRAIN.of(findings), OOD.of(findings, target)
        return None if trained is None or unseen is None else trained - unseen


class OfPairs(Measure):
    """Of true matches in the target domains, or else of images and their augmented copies."""

    def of(self, findings: Findings, target: str | None = None) -> float | None:
        for pairs in (TARGETS, AUGMENTED):
            if found := findings.one(self.metric, pairs=pairs, **self.labels):
                return self.scale * found.value
        return None


TRAIN = Measure("train_accuracy", "Training accuracy", "accuracy", {"split": "member"})
VALID = Measure("validation_accuracy", "Validation accuracy", "accuracy", {"split": VALIDATION})
OOD = ByTarget(
    "ood_accuracy", "OOD accuracy", "accuracy", {"split": "ood"}, domain_metric="domain_accuracy"
)
GAP = GeneralizationGap("gap", "Generalization gap", "generalization_gap")
EPOCH = Measure(KEPT_EPOCH, "Epoch kept", KEPT_EPOCH, scale=1, digits=0)
PERMUTED = Measure("permuted_accuracy", "Permuted accuracy", "accuracy", {"split": "permuted"})
ATTACK = ByTarget(
    "attack",
    "Attack accuracy",
    "protocol_accuracy",
    {"protocol": "ood"},
    domain_metric="protocol_domain_accuracy",
)
SOURCE_ATTACK = Measure(
    "source_attack", "Attack, source non-members", "protocol_accuracy", {"protocol": "source"}
)
RANK = OfPairs("mean_rank", "Mean rank", "mean_rank", scale=1)
RANK_SHARE = OfPairs("rank_share", "Mean rank, % of chance", "mean_rank_share")
OVERLAP = OfPairs("overlap", "Overlap", "overlap", {"top": "1"})
TOP_10 = OfPairs("top_10_overlap", "Top-10 overlap", "overlap", {"top": "10"})
MISSES = OfPairs("miss_share", "Top-10 misses, % of chance", "overlap_miss_share", {"top": "10"})
SOURCE_RANK = Measure("source_rank", "Mean rank in the sources", "mean_rank", {"pairs": SOURCES}, 1)
_SHUFFLED = {"features": SPURIOUS}
RANDOMISED = ByTarget(
    "randomised_auc",
    "Randomised AUC",
    "randomised_auc",
    _SHUFFLED,
    scale=1,
    digits=2,
    domain_metric="randomised_domain_auc",
    domain_labels=_SHUFFLED,
)
_COLOUR, _DOMAIN = {"attribute": "coloured"}, {"attribute": "domain"}
COLOUR = Measure("colour_attack", "Colour attack", "attribute_accuracy", _COLOUR)
COLOUR_FLOOR = Measure("colour_floor", "Colour attack's floor", "attribute_floor", _COLOUR)
DOMAIN = Measure("domain_attack", "Domain attack", "attribute_accuracy", _DOMAIN)
DOMAIN_FLOOR = Measure("domain_floor", "Domain attack's floor", "attribute_floor", _DOMAIN)
SPENT = Measure("epsilon_spent", "ε spent", "epsilon_spent", scale=1, digits=3)

MEASURES = (
    *(TRAIN, VALID, OOD, GAP, EPOCH, PERMUTED, ATTACK, SOURCE_ATTACK, RANDOMISED, SPENT),
    *(RANK, RANK_SHARE, OVERLAP, TOP_10, MISSES, SOURCE_RANK),
    *(COLOUR, COLOUR_FLOOR, DOMAIN, DOMAIN_FLOOR),
)
