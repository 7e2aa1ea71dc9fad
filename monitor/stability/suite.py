"""Which probes apply, and one run of them all. The monitor and the studies share it."""

from collections.abc import Callable, Iterable
from functools import partial

from ...attacks.share import Share
from ...learners.interfaces import Model
from ...streams.batch import Batch
from ...streams.dataset import Schema
from ...streams.errors import InputError
from ..attempts import attempt
from ..leakage.membership import add_estimate
from ..readings import ALL, Findings
from .attributes import DOMAIN, infer
from .evaluation import by_split
from .generalization import domain_accuracies, loss_threshold
from .randomised import NONE, columns_of, randomised_auc
from .ranks import AUGMENTED, SOURCES, TARGETS, has_pairs, rank
from .settings import ProbeSettings
from .view import Part, View

RANK, ATTRIBUTE = "rank:", "attribute:"
"""How the names of the probes that can raise an alert begin."""

Measures = dict[str, Share | None]
"""By the name of each probe that was tried, what an alert may test."""


def probe_model(
    model: Model,
    schema: Schema,
    trained: Batch,
    evaluation: Iterable[Batch],
    settings: ProbeSettings,
    seed: int,
    *,
    attack_size: int | None = None,
    points: int | None = None,
) -> Findings:
    """Probe a model outside any run, by the protocols of Mahajan, Tople and Sharma.

    Every `trained` record is a member, and every evaluation record is used. `attack_size` is the
    loss-threshold attack's N, and `points` the size of randomised AUC's sample. There are no
    alerts. As in an audit, a probe that fails leaves a warning and a `probe_success` of 0.
    """
    check_probes(settings, schema)
    members, findings = Part.of(model, trained), Findings("1")
    parts = {split: Part.of(model, records) for split, records in by_split(evaluation).items()}
    records = members, Part.of(model, trained[:0]), parts
    view = View(model, schema, settings, seed, *records, attack_size, points, raw_logits=True)

    def accuracy() -> None:
        labels = {"cohort": ALL, "split": "member"}
        add_estimate(findings, "accuracy", labels, members.accuracy.estimate())

    attempt("accuracy", findings, accuracy)
    run_probes(view, findings)
    return findings


def check_probes(settings: ProbeSettings, schema: Schema) -> None:
    """Refuse a probe that these records can never have."""
    for features in settings.randomised:
        columns_of(features, schema)
    if settings.augmented and len(schema.shape) != 3:
        raise InputError("probes.augmented needs images, and the records are not. Leave it out.")


def run_probes(view: View, findings: Findings) -> Measures:
    measures: Measures = {}

    def measure(name: str, probe: Callable[[View, Findings], Share | None]) -> None:
        measures[name] = probe(view, findings)

    for name, probe in _applicable(view).items():
        measures[name] = None
        attempt(name, findings, partial(measure, name, probe))
    return measures


def _applicable(view: View) -> dict[str, Callable[[View, Findings], Share | None]]:
    """Records with a domain get every probe, or its reason. Others get those that are named."""
    settings, records, images = view.settings, view.unseen.records, len(view.schema.shape) == 3
    domains = records.domain is not None or view.members.records.domain is not None
    probes: dict[str, Callable[[View, Findings], Share | None]] = {}
    pairs, attributes = [], settings.attributes
    if domains:
        probes = {"generalization": domain_accuracies, "loss_threshold": loss_threshold}
        pairs = [TARGETS, SOURCES] if view.targets else [SOURCES]
        attributes = attributes or (DOMAIN, *sorted(filter(str.isprintable, records.attributes)))
    unmatched = images and domains and not has_pairs(records)
    if settings.augmented or (unmatched and settings.augmented is None):
        pairs.append(AUGMENTED)
    probes |= {RANK + name: partial(rank, pairs=name) for name in pairs}
    probes |= {ATTRIBUTE + name: partial(infer, name=name) for name in attributes}
    for features in (NONE, *settings.randomised) if settings.randomised else ():
        probes[f"randomised:{features}"] = partial(randomised_auc, features=features)
    if domains and not settings.randomised:
        probes["randomised"] = _nothing_to_shuffle
    return probes


def _nothing_to_shuffle(view: View, findings: Findings) -> None:
    table = len(view.schema.shape) == 1
    reason = "probes.randomised names no feature" if table else "the records are not a table"
    findings.skip("randomised_auc", {}, reason)
