"""The sections of the CIFAR-20 report. Averages are over complete cells only."""

from collections.abc import Sequence
from itertools import product
from statistics import fmean

from ..results import ResultRow, Results, Trial
from ..sections import Report, Section
from .claims import claims_sections
from .defences import defences_section
from .grid import training_title
from .measures import SHIFT
from .series import HOLDOUT, PROTOCOLS, SCOPES, Series, attack, correlations, grouped, shown_mean

_TITLE = "Privacy drift on CIFAR-20"
_LEAD = (
    "One model learns four partitions of CIFAR-20 in turn, and is attacked by its loss after each "
    "phase. AUC is the chance that a member, a record that was trained on, outscores a non-member: "
    "0.5 is guessing. The uniform test takes non-members from all four partitions, and the "
    "additive test from those seen so far. No attack here has a reference model, so stronger ones "
    "exist, and an AUC near 0.5 is a failed attack, not a guarantee."
)
_NONE = "No order is complete yet."
_NO_HOLDOUTS = "Every record was trained on, so there are no holdouts. Set holdout.share for some."


def report(results: Results) -> Report:
    if results.plan.preset == "claims":
        sections = claims_sections([trial for trial in results.trials if trial.complete])
        return Report(_TITLE, _LEAD, sections, {})
    orders = [trial for trial in results.trials if "defence" not in trial.cell.labels]
    complete = [trial for trial in orders if trial.complete]
    defences = [t for t in results.trials if "defence" in t.cell.labels and t.complete]
    held_out = all(cell.setup.held_out for cell in results.plan.cells)
    rows = list(correlations(complete))
    sections = [
        _correlation(rows),
        _clients(complete),
        _shift(complete, held_out),
        defences_section(defences, held_out),
        _orders([trial for trial in orders if trial.steps]),
    ]
    return Report(_TITLE, _LEAD, sections, {"pearson": rows})


def _correlation(rows: Sequence[ResultRow]) -> Section:
    from .charts import spread_of_r

    words = (
        "pearson",
        "Does leakage follow training accuracy?",
        "Pearson's r between training accuracy and AUC over the four phases: the mean over orders "
        "and seeds, then the lowest and the highest. Four points make a rough estimate, and say "
        "little where accuracy hardly changes. pearson.csv has each value.",
    )
    if not rows:
        return Section(*words, missing=_NONE)
    table: dict[tuple[str, str], dict[str, list[float | None]]] = {}
    for row in sorted(rows, key=lambda row: list(SCOPES).index(row["cohort"])):
        columns = table.setdefault((row["cohort"], row["training"]), {})
        columns.setdefault(row["nonmembers"], []).append(row["r"])
    shown = [
        {"Members": SCOPES[cohort], "Training": training_title(training)}
        | {f"Against {others}": _spread(values) for others, values in columns.items()}
        for (cohort, training), columns in table.items()
    ]
    return Section(*words, {"pearson": spread_of_r(rows)}, shown)


def _spread(values: Sequence[float | None]) -> str:
    """
    >>> _spread([0.5, None, 1.0]), _spread([None])
    ('0.75 (0.50 to 1.00), n = 2, 1 undefined', '1 undefined')
    """
    known = [value for value in values if value is not None]
    parts = []
    if known:
        parts.append(f"{fmean(known):.2f} ({min(known):.2f} to {max(known):.2f}), n = {len(known)}")
    if undefined := len(values) - len(known):
        parts.append(f"{undefined} undefined")
    return ", ".join(parts)


def _clients(trials: Sequence[Trial]) -> Section:
    from .charts import by_clients

    words = "clients", "By client count", "Each phase, averaged over the orders that are complete."
    if not trials:
        return Section(*words, missing=_NONE)
    return Section(*words, {"clients": by_clients(trials)})


def _shift(trials: Sequence[Trial], held_out: bool) -> Section:
    from .charts import shift

    words = (
        "shift",
        "How much of the protocols' AUC is shift",
        "Holdouts come from the members' own partitions, but were never trained on. Whatever AUC "
        "above 0.5 they reach against a test set is shift between partitions, not leakage. Members "
        "against holdouts is leakage alone. The table has means over phases, orders and seeds, "
        "± one standard deviation.",
    )
    if not held_out:
        return Section(*words, missing=_NO_HOLDOUTS)
    if not trials:
        return Section(*words, missing=_NONE)
    trainings = grouped(trials, "training")
    rows = [
        {
            "Members": SCOPES[cohort],
            "Test set": protocol,
            "Training": training_title(training),
            "Protocol's AUC": shown_mean(attack(protocol, cohort).overall(own)),
            "Shift": shown_mean(
                Series(SHIFT, {"protocol": protocol, "cohort": cohort}).overall(own)
            ),
            "Leakage": shown_mean(attack(HOLDOUT, cohort).overall(own)),
        }
        for cohort, protocol, (training, own) in product(SCOPES, PROTOCOLS, trainings.items())
    ]
    training, own = next(iter(trainings.items()))
    return Section(*words, {"shift": shift(own, training)}, rows)


def _orders(trials: Sequence[Trial]) -> Section:
    from .charts import by_order

    words = "orders", "By order", "One chart for each way of training, and one panel an order."
    charts = {f"orders-{n}": by_order(own, n) for n, own in grouped(trials, "training").items()}
    return Section(*words, charts, missing="" if charts else "No phase is finished yet.")
