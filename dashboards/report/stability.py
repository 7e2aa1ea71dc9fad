"""What the page shows of the probes of stable features."""

from dataclasses import dataclass

from ...monitor.readings import ALL, Reading
from ..kinds import ATTRIBUTE_LEAK, STABILITY_DROP
from .audit import ATTRIBUTE, RANK, Audit, height
from .digest import Digest
from .plot import Chart
from .tables import Rows, TableRow, first_rows
from .time_charts import measures_over_time

_PAIRS = {"targets": "Target domains", "sources": "Source domains", "augmented": "Augmented copies"}


@dataclass(frozen=True)
class Stability:
    audit: Audit
    """The last one at which the probes ran."""
    attributes: Rows
    summary: list[tuple[str, Reading, str]]
    """Each figure's name, its reading, and the filter that prints it."""
    domains: Rows
    ranks: Rows
    randomised: Rows
    advantage_chart: Chart | None
    rank_chart: Chart | None


def stability(digest: Digest) -> Stability | None:
    if (audit := digest.probed) is None:
        return None
    firing = {(alert.kind, alert.cohort) for alert in digest.firing}
    ranks = {f"rank of {pairs}": name for pairs, name in _PAIRS.items()}
    return Stability(
        audit,
        _attributes(audit, firing),
        _summary(audit),
        _domains(audit),
        _ranks(audit, firing),
        _randomised(audit),
        measures_over_time(
            digest.timeline,
            {"attribute_advantage": "Highest advantage, in points"},
            ATTRIBUTE_LEAK,
            level="attribute budget",
            label=lambda share: f"{100 * share:.4g}",
        ),
        measures_over_time(digest.timeline, ranks, STABILITY_DROP, spans=(0, 1)),
    )


def _attributes(audit: Audit, firing: set[tuple[str, str]]) -> Rows:
    accuracy = audit.by("attribute", "attribute_accuracy")
    floor = audit.by("attribute", "attribute_floor")
    rows = [
        TableRow(name, (lead, accuracy.get(name), floor.get(name)), alert in firing)
        for name, lead in audit.by("attribute", "attribute_advantage").items()
        for alert in [(ATTRIBUTE_LEAK, ATTRIBUTE + name)]
    ]
    return first_rows(rows, height)


def _summary(audit: Audit) -> list[tuple[str, Reading, str]]:
    def accuracy(split: str) -> Reading | None:
        return audit.one("accuracy", cohort=ALL, split=split)

    def attack(protocol: str) -> Reading | None:
        return audit.one("protocol_accuracy", cohort=ALL, protocol=protocol)

    figures = (
        ("Accuracy on target domains", accuracy("ood"), "share"),
        ("Accuracy on the permuted test", accuracy("permuted"), "share"),
        ("Generalization gap: members minus targets", audit.one("generalization_gap"), "points"),
        ("Loss-threshold attack, against targets", attack("ood"), "share"),
        ("Loss-threshold attack, against sources", attack("source"), "share"),
    )
    return [(name, reading, form) for name, reading, form in figures if reading]


def _domains(audit: Audit) -> Rows:
    attacks = audit.by("domain", "protocol_domain_accuracy")
    accuracies = audit.by("domain", "domain_accuracy")
    return first_rows(
        [TableRow(d, (each, attacks.get(d))) for d, each in accuracies.items()], _lowness
    )


def _ranks(audit: Audit, firing: set[tuple[str, str]]) -> Rows:
    rows = []
    for pairs, share in audit.by("pairs", "mean_rank_share").items():
        cells = (
            share,
            audit.one("baseline_rank_share", pairs=pairs),
            audit.one("mean_rank", pairs=pairs),
            *(audit.one("overlap", pairs=pairs, top=top) for top in ("1", "10")),
        )
        rows.append(
            TableRow(_PAIRS.get(pairs, pairs), cells, (STABILITY_DROP, RANK + pairs) in firing)
        )
    return first_rows(rows, height)


def _randomised(audit: Audit) -> Rows:
    rows = []
    for features, auc in audit.by("features", "randomised_auc").items():
        domains = audit.select("randomised_domain_auc", features=features)
        rows.append(TableRow(features, (auc, max(domains, key=_lowness, default=None))))
    # The others are read against the AUC with nothing shuffled, so it leads.
    return first_rows(rows, lambda auc: (auc.labels["features"] == "(none)", -auc.value))


def _lowness(reading: Reading) -> tuple[bool, float]:
    return reading.low is not None, -reading.value
