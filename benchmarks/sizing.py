"""The table in docs/alerts.md: what an audit of a given size can and cannot tell.

python benchmarks/sizing.py
"""

from statistics import NormalDist

import numpy as np

from privdrift.monitor.alerts import AlertSettings
from privdrift.monitor.alerts.judge import Judge
from privdrift.monitor.leakage.sample import Sample
from privdrift.monitor.readings import Findings

SIDES = (100, 250, 500, 1000, 2000, 5000)


def audit(judge: Judge, side: int, auc: float) -> Findings:
    """Both sides are the quantiles of a normal distribution, so there is no sampling noise."""
    normal = NormalDist()
    holdouts = np.array([normal.inv_cdf((rank + 0.5) / side) for rank in range(side)])
    scores = np.concatenate([holdouts + 2**0.5 * normal.inv_cdf(auc), holdouts])
    findings, sample = Findings("1"), Sample(np.arange(2 * side) < side, None, {})
    judge.audit(findings, sample, {"loss": scores}, end_of_window=True)
    return findings


def after(audits: int, side: int) -> dict:
    """The state of a run whose model has leaked nothing so far."""
    judge = Judge(AlertSettings(), "loss", coins=False)
    for _ in range(audits):
        audit(judge, side, 0.5)
    return judge.state()


def next_audit(state: dict, side: int, auc: float) -> Findings:
    return audit(Judge(AlertSettings(), "loss", coins=False, state=state), side, auc)


def least_alerting(state: dict, side: int) -> float:
    low, high = 0.5, 0.95
    while high - low > 0.0002:
        middle = (low + high) / 2
        fired = any(a.kind == "mia_budget" for a in next_audit(state, side, middle).alerts)
        low, high = (low, middle) if fired else (middle, high)
    return high


def row(side: int) -> str:
    states = after(1, side), after(29, side)
    quiet = [next_audit(state, side, 0.5) for state in states]
    (auc,) = quiet[0].select("mia_auc")
    rises = [findings.select("detectable_rise")[0].value for findings in quiet]
    cells = [f"{side:,}", f"{10 * side:,}", f"±{(auc.high - auc.low) / 2:.3f}"]
    cells += [" / ".join(f"{least_alerting(state, side):.3f}" for state in states)]
    cells += [" / ".join(f"{rise:.3f}" for rise in rises)]
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    print(*map(row, SIDES), sep="\n")
