"""The report's section on the defences, each judged by the attack that does best against it."""

from collections.abc import Sequence

from ...attacks.estimate import Estimate
from ...monitor.readings import ALL, RECENT
from ..results import Trial
from ..sections import Section
from .grid import defence_title
from .measures import FITTED
from .series import HOLDOUT, Series, accuracy, attack, grouped, shown_mean, was_made

_WITH_HOLDOUTS = (
    "each partition right after it was learned, with its own holdouts as the unseen records",
    "TPR is the share of members found at 1% false positives. The learned attack also asks about "
    "four perturbed copies of each record, and the trained attack reads the other classes' scores.",
)
_WITHOUT = (
    "all partitions seen, with the additive test as the unseen records",
    "Only the loss attack is made, which can flatter a defence. Set holdout.share for others.",
)
_UNEVEN = (
    " Some phases were stored before the study made every attack, so the chart leaves out those "
    "that a defence lacks. Run the study in a new folder to have them all."
)


def defences_section(trials: Sequence[Trial], held_out: bool) -> Section:
    from .charts import trade_off

    others, cohort = (HOLDOUT, RECENT) if held_out else ("additive", ALL)
    about, on_attacks = _WITH_HOLDOUTS if held_out else _WITHOUT
    fitted = [name for name in FITTED if held_out and was_made(name, trials)]
    words = (
        "defences",
        "Accuracy against leakage",
        f"Centralised, in the order ABCD. Figures are of {about}: means over phases and seeds, ± "
        "one standard deviation. ε is for the whole stream. ε = ∞ has the network and about "
        f"the batches of DP, without its clipping and noise. {on_attacks}"
        + _UNEVEN
        * (held_out and len(fitted) < len(FITTED)),
    )
    if not trials:
        return Section(*words, missing="No defence is complete yet.")
    points: dict[str, tuple[Estimate, Estimate, Estimate]] = {}
    rows = []
    for defence, own in grouped(trials, "defence").items():
        right, by_loss = accuracy(others, cohort).overall(own), attack(others, cohort).overall(own)
        if right and by_loss:
            aucs = [by_loss, *(attack(others, cohort, name).overall(own) for name in fitted)]
            highest = max(filter(None, aucs), key=lambda auc: auc.value)
            points[defence_title(defence)] = highest, by_loss, right
        spent = [r.value for t in own if (r := Series("epsilon_spent").of(t)[-1])]
        rows.append(
            {
                "Defence": defence_title(defence),
                "Seeds": str(len(own)),
                "ε spent": f"{max(spent):.3f}" if spent else "no bound",
                "Training accuracy": shown_mean(accuracy("member", cohort).overall(own)),
                "Unseen accuracy": shown_mean(right),
            }
            | (_by_attack(own) if held_out else {"Loss AUC": shown_mean(by_loss)})
        )
    unseen = "own holdouts" if held_out else "the additive test"
    titles = (
        f"AUC of the {'strongest' if fitted else 'loss'} attack, against {unseen}",
        f"Accuracy on {unseen}",
    )
    return Section(*words, {"defences": trade_off(points, *titles)} if points else {}, rows)


def _by_attack(trials: Sequence[Trial]) -> dict[str, str]:
    columns = {}
    for name in ("loss", *FITTED):
        found = Series("mia_tpr", {"attack": name, "cohort": RECENT, "fpr": "0.01"})
        for title, series in (("AUC", attack(HOLDOUT, RECENT, name)), ("TPR", found)):
            shown = shown_mean(series.overall(trials)) if was_made(name, trials) else "not measured"
            columns[f"{name.capitalize()} {title}"] = shown
    return columns
