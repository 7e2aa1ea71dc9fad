"""The sections of the out-of-distribution report, from whichever cells are finished."""

from collections.abc import Sequence

from ...streams.datasets.domains import chestxray, pneumoniamnist
from ..results import ResultRow, Results
from ..sections import Report, Section
from . import measures as m
from .comparisons import PaperComparison, comparisons, measured
from .departures import departures
from .grid import STAND_IN
from .ordering import PREDICTORS, orderings
from .published import SOURCES
from .tables import BLANK, means, table

_LEAD = (
    "Each learner trains on the source domains, keeps the epoch that validates best on them, and "
    "is then probed once. Figures are means over seeds ± one standard deviation; with one seed "
    "there is no spread. Accuracies are percentages. A row that starts with ↳ is published, and "
    "belongs to the row above it. An attack near 50% is a failed attack, not a guarantee."
)
_NOTES = {STAND_IN: pneumoniamnist.NOTE, "chestxray": chestxray.OVERLAP}
_WORDS = {
    "accuracy": (
        "Accuracy on unseen domains",
        "The MNIST sets pool the targets 0° and 90°. Published figures are from ResNet-18 and "
        "DenseNet-121 at 224 × 224, except on slab.",
    ),
    "attack": (
        "The loss-threshold attack",
        "The paper's protocol: members against test records of the target domains, with 50% for "
        "guessing. It measures the shift between domains as well as memorisation.",
    ),
    "source-attack": (
        "The same attack without the shift",
        "Members against test records of their own domains. On the X-rays the members are "
        "augmented copies and these records are not, so some difference remains.",
    ),
    "rank": (
        "Mean rank",
        "How many records of its class are nearer to a record than its true match in another "
        "target domain. Lower is more stable. X-rays are matched with their augmented copies. CSD "
        "is ranked on its features, and the others on their logits.",
    ),
    "ordering": (
        "What orders the learners by leakage?",
        "Spearman's ρ between the learners' means of each measure and of the attack's accuracy. In "
        "brackets are the lowest and highest ρ of single seeds. A heading gives the ρ of a perfect "
        "predictor. With seven learners, chance alone gives a ρ of 0.79 or beyond, either way, up "
        "to one time in twenty, and with six, 0.89.",
    ),
    "slab": (
        "Slab: reliance on the linear feature",
        "AUC after x1 is shuffled. 0.5 is total reliance on it, and the slabs alone allow about "
        "0.92. The paper gives this as a plot only.",
    ),
    "colours": (
        "Colours",
        "Accuracy when each colour points to the next class, and an attacker who guesses from the "
        "logits whether an image was coloured. The floor is always guessing the commonest value.",
    ),
    "domains": (
        "Inferring the domain",
        "An attacker guesses a test record's domain, source or target, from its logits.",
    ),
    "dp": (
        "Differential privacy",
        "Five sources, with group normalisation at every ε. ε protects a base image with all its "
        "angles, over all epochs. DP bounds memorisation and not shift, so only the attack with "
        "source non-members must approach 50%. The noise is never seeded, so a rerun differs.",
    ),
    "overlap": (
        "More on ranks",
        "Overlap is the percentage of true matches that come first, or among the first ten. As a "
        "share of chance, 0% is perfect and 100% is no better than a random order.",
    ),
    "fit": (
        "Fit",
        "The gap is training accuracy minus OOD accuracy. Validation accuracy chose the epoch, so "
        "it is a little high.",
    ),
}


def report(results: Results) -> Report:
    from .charts import against_attack, beside_published, by_epsilon

    every = comparisons(results.trials)
    groups, private = ([g for g in every if g.private == wanted] for wanted in (False, True))
    attacked, slabs = list(measured(groups, m.ATTACK)), list(measured(groups, m.RANDOMISED))
    slab = [group for group in groups if group.name == "slab"]
    ordered = list(orderings(groups))
    tables = {
        "accuracy": table(groups, m.OOD),
        "attack": table(groups, m.ATTACK),
        "source-attack": table(groups, m.SOURCE_ATTACK),
        "rank": table(groups, m.RANK),
        "ordering": _ordering(attacked, ordered),
        "slab": table(slab, m.RANDOMISED, m.ATTACK),
        "colours": table(groups, m.PERMUTED, m.COLOUR, m.COLOUR_FLOOR),
        "domains": table(groups, m.DOMAIN, m.DOMAIN_FLOOR),
        "dp": table(private, m.OOD, m.ATTACK, m.SOURCE_ATTACK, m.SPENT),
        "overlap": table(groups, m.RANK_SHARE, m.OVERLAP, m.TOP_10, m.MISSES, m.SOURCE_RANK),
        "fit": table(groups, m.TRAIN, m.VALID, m.GAP, m.EPOCH),
    }
    charts = {
        "accuracy": lambda: {"accuracy": beside_published(list(measured(groups, m.OOD)), m.OOD)},
        "ordering": lambda: {
            "accuracy-and-attack": against_attack(attacked, m.OOD),
            "rank-and-attack": against_attack(attacked, m.RANK),
        },
        "slab": lambda: {"slab": against_attack(slabs, m.RANDOMISED)} if slabs else {},
        "dp": lambda: {"dp": by_epsilon(private)},
    }
    sections = [
        Section(name, *_WORDS[name], charts.get(name, dict)(), rows)
        if rows
        else Section(name, *_WORDS[name], missing="No cell that has this is finished.")
        for name, rows in tables.items()
    ]
    names = dict.fromkeys(cell.setup.data.name for cell in results.plan.cells)
    return Report(
        "Generalization, stable features and privacy",
        " ".join([_LEAD, *(_NOTES[name] for name in names if name in _NOTES)]),
        [*sections, *_background(results)],
        {"means": list(means(every)), "ordering": ordered},
    )


def _ordering(
    groups: Sequence[PaperComparison], found: Sequence[ResultRow]
) -> list[dict[str, str]]:
    rows = []
    for group in groups:
        own = {row["predictor"]: row for row in found if row["setting"] == group.name}
        if first := next(iter(own.values()), None):
            counts = {"Learners": str(first["learners"]), "Seeds": str(first["seeds"])}
            figures = {f"{p.title} ({best})": _rho(own.get(p.name)) for p, best in PREDICTORS}
            rows.append({"Data": group.title} | counts | figures)
    return rows


def _rho(row: ResultRow | None) -> str:
    if row is None or row["rho"] is None:
        return BLANK if row is None else row["reason"]
    several = row["seeds"] > 1 and row["lowest"] is not None
    spread = f" ({row['lowest']:+z.2f} to {row['highest']:+z.2f})" if several else ""
    return f"{row['rho']:+z.2f}{spread}"


def _background(results: Results) -> list[Section]:
    return [
        Section(
            "departures",
            "Departures from the paper",
            "First this study's own settings, then what privdrift does differently in any preset. "
            "Nothing was chosen by a result on a target domain.",
            rows=departures(results.plan.cells),
        ),
        Section(
            "sources",
            "Published figures",
            "They are quoted without their spreads. Results that were only plotted are missing.",
            rows=[{"Name": name, "Source": text} for name, text in SOURCES.items()],
        ),
    ]
