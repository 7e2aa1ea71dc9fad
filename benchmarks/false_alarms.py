"""How often the alerts fire with the truth exactly on their lines, and how soon on a real rise.

Gaussian scores go through the monitor's own baseline, tests and episodes. Beside them run two
simpler rules on the same estimates: a 95% interval at every audit, and the bare estimate.

    python benchmarks/false_alarms.py --runs 160 --store false_alarms.jsonl
"""

import argparse
import json
import math
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import ndtr, ndtri

from privdrift.attacks.roc import Roc
from privdrift.monitor.alerts import AlertSettings
from privdrift.monitor.alerts.baseline import Baseline, candidate
from privdrift.monitor.alerts.checks import BUDGET, EXPOSURE, EXPOSURE_FPR, RISE, lines
from privdrift.monitor.alerts.episodes import Episodes
from privdrift.monitor.attack_choice import default_attacks
from privdrift.monitor.leakage.labels import CLASS
from privdrift.monitor.leakage.membership import Leakage
from privdrift.monitor.readings import ALL, Findings

RULES = ("privdrift", "95% test at each audit", "fixed threshold")
KINDS = (BUDGET, EXPOSURE, RISE)
CHANGE = 100
QUIET_AUC = 0.55
SLICES, SLICE_UNITS = 100, 40

Onsets = dict[str, dict[str, list[int]]]
"""By rule and kind, the audits at which it fired."""


def shift(auc: float) -> float:
    return math.sqrt(2) * float(ndtri(auc))


def leakages(
    truth: Callable[[int], float], units: int, correlation: float, seed: list[int]
) -> Iterator[Leakage]:
    """Audit 0 is the baseline. Each unit's noise follows an AR(1) process."""
    rng, keys = np.random.default_rng(seed), np.arange(units)
    noise, audit = rng.normal(size=(2, units)), 0
    while True:
        roc = Roc(noise[0] + shift(truth(audit)), noise[1], (keys, keys))
        yield Leakage({ALL: roc.auc()}, {ALL: roc})
        noise = correlation * noise + math.sqrt(1 - correlation**2) * rng.normal(size=(2, units))
        audit += 1


def watch(stream: Iterator[Leakage], settings: AlertSettings, audits: int) -> Onsets:
    pinned = candidate("0", "loss", {"loss": next(stream)})
    assert pinned is not None
    baseline, episodes = Baseline.from_json(pinned), Episodes(settings, "loss")
    fired: Onsets = {rule: {kind: [] for kind in KINDS} for rule in RULES}
    for audit in range(1, audits + 1):
        leakage, findings = next(stream), Findings(str(audit), time="")
        changes = baseline.compare("loss", leakage)
        episodes.update(findings, {"loss": leakage}, changes)
        for alert in findings.alerts:
            fired[RULES[0]][alert.kind].append(audit)
        estimates = {
            BUDGET: leakage.aucs[ALL].estimate(),
            EXPOSURE: leakage.rocs[ALL].tpr(EXPOSURE_FPR),
            RISE: changes[ALL].difference.estimate(),
        }
        for kind, line in lines(settings).items():
            estimate = estimates[kind]
            assert estimate is not None and estimate.low is not None
            for rule, value in zip(RULES[1:], (estimate.low, estimate.value), strict=True):
                if value > line:
                    fired[rule][kind].append(audit)
    return fired


def on_the_line(units: int, correlation: float, audits: int, run: int) -> dict[str, bool]:
    """Whether each rule ever raised each kind. One truth lies on all three lines at once."""
    budget, rise = AlertSettings().budget, AlertSettings().rise
    exposure = float(ndtr(shift(budget) + ndtri(EXPOSURE_FPR)))
    seed = [0, units, round(100 * correlation), run]
    stream = leakages(lambda audit: budget if audit else budget - rise, units, correlation, seed)
    fired = watch(stream, AlertSettings(exposure=exposure), audits)
    return {f"{rule}/{kind}": bool(fired[rule][kind]) for rule in RULES for kind in KINDS}


def sharing_the_budget(audits: int, run: int) -> dict[str, bool]:
    """Whether each kind was ever raised, with every attack on the line in every slice.

    The attacks' errors are independent, which gives the worst of them the most chances.
    """
    budget, rise = AlertSettings().budget, AlertSettings().rise
    settings = AlertSettings(exposure=float(ndtr(shift(budget) + ndtri(EXPOSURE_FPR))))
    attacks, rng = default_attacks(referenced=True), np.random.default_rng([1, run])
    keys = np.arange(SLICES * SLICE_UNITS)

    def leakage(truth: float) -> Leakage:
        members, holdouts = rng.normal(size=(2, SLICES, SLICE_UNITS))
        members += shift(truth)
        whole = Roc(members.ravel(), holdouts.ravel(), (keys, keys))
        aucs = {f"{CLASS}{n}": Roc(members[n], holdouts[n]).auc() for n in range(SLICES)}
        return Leakage({ALL: whole.auc(), **aucs}, {ALL: whole})

    first = leakage(budget - rise)
    pinned = candidate("0", "loss", {"loss": Leakage({ALL: first.aucs[ALL]}, first.rocs)})
    assert pinned is not None
    baseline, episodes, fired = Baseline.from_json(pinned), Episodes(settings, "loss"), set()
    for audit in range(1, audits + 1):
        found, findings = {name: leakage(budget) for name in attacks}, Findings(str(audit), time="")
        cohorts = Leakage({ALL: found["loss"].aucs[ALL]}, found["loss"].rocs)
        episodes.update(findings, found, baseline.compare("loss", cohorts))
        fired |= {alert.kind for alert in findings.alerts}
    return {kind: kind in fired for kind in KINDS}


CHANGES: dict[str, tuple[Callable[[int], float], int]] = {
    "jump of 0.10": (lambda audit: QUIET_AUC + 0.1 * (audit >= CHANGE), 3),
    "creep of 0.001 an audit": (lambda audit: QUIET_AUC + 0.001 * max(audit - CHANGE + 1, 0), 150),
}


def after_a_change(change: str, correlation: float, run: int) -> dict[str, tuple[bool, int | None]]:
    """Whether each rule raised `mia_rise` too early, and at which audit of the change it fired."""
    truth, patience = CHANGES[change]
    stream = leakages(truth, 2000, correlation, [patience, round(100 * correlation), run])
    fired = watch(stream, AlertSettings(), CHANGE + patience - 1)
    return {
        rule: (
            any(audit < CHANGE for audit in kinds[RISE]),
            next((audit - CHANGE + 1 for audit in kinds[RISE] if audit >= CHANGE), None),
        )
        for rule, kinds in fired.items()
    }


def simulate(runs: int, audits: int, store: Path | None) -> dict[str, list[dict]]:
    """Every cell's runs. Those already in `store` are not repeated."""
    cells: dict[str, Callable[[int], dict]] = {}
    for correlation in (0, 0.9):
        for units in (100, 2000):
            name = f"{audits} audits | {units} | {correlation}"
            cells[name] = partial(on_the_line, units, correlation, audits)
        for change in CHANGES:
            cells[f"{change} | {correlation}"] = partial(after_a_change, change, correlation)
    stored = store.read_text().splitlines() if store and store.exists() else []
    done = {(name, run): result for name, run, result in map(json.loads, stored)}
    for run in range(runs):
        for name, cell in cells.items():
            if (name, run) not in done:
                done[name, run] = cell(run)
                if store:
                    with store.open("a") as file:
                        print(json.dumps([name, run, done[name, run]]), file=file)
    return {name: [done[name, run] for run in range(runs)] for name in sorted(cells)}


def show(results: dict[str, list[dict]]) -> None:
    quiet = {name: runs for name, runs in results.items() if name[0].isdigit()}
    print(f"| Kind | Units a side | Correlation | {' | '.join(RULES)} |\n{'|---' * 6}|")
    for kind in KINDS:
        for name, runs in quiet.items():
            shares = (f"{np.mean([run[f'{rule}/{kind}'] for run in runs]):.1%}" for rule in RULES)
            print(f"| `{kind}` | {name.partition(' | ')[2]} | {' | '.join(shares)} |")
    print("\n| Change | Correlation | Rule | Caught | Median audits | Fired before the change |")
    print(f"{'|---' * 6}|")
    for name, runs in results.items():
        for rule in RULES if name not in quiet else ():
            early, delays = zip(*(run[rule] for run in runs), strict=True)
            caught = [delay for delay in delays if delay is not None]
            median = f"{np.median(caught):g}" if caught else ""
            share = len(caught) / len(runs)
            print(f"| {name} | {rule} | {share:.1%} | {median} | {np.mean(early):.1%} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--audits", type=int, default=1000)
    parser.add_argument("--store", type=Path, help="resume from, and add to, this file")
    parser.add_argument("--shared", action="store_true", help="five attacks and 100 slices")
    arguments = parser.parse_args()
    if arguments.shared:
        shared = [sharing_the_budget(arguments.audits, run) for run in range(arguments.runs)]
        print(
            *(f"{kind}: {np.mean([run[kind] for run in shared]):.1%}" for kind in KINDS), sep="\n"
        )
    else:
        show(simulate(arguments.runs, arguments.audits, arguments.store))
