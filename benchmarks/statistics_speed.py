"""The speed of the ROC statistics against scikit-learn's, its growth, and the cost of an audit."""

import time
from collections.abc import Callable

import numpy as np
from sklearn.metrics import roc_auc_score, roc_curve

from privdrift.attacks import audit_scores
from privdrift.monitor.alerts import AlertSettings
from privdrift.monitor.alerts.judge import Judge
from privdrift.monitor.leakage.sample import Sample, Slice
from privdrift.monitor.readings import Findings

RNG = np.random.default_rng(0)


def fastest(work: Callable[[], object], repeats: int = 7) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def statistics(rows: int, decimals: int) -> tuple[float, float]:
    """Seconds for privdrift and for scikit-learn, both from one column of scores and of roles."""
    member = RNG.random(rows) < 0.5
    scores = (RNG.normal(size=rows) + member / 2).round(decimals)
    return (
        fastest(lambda: audit_scores(scores[member], scores[~member])),
        fastest(lambda: (roc_auc_score(member, scores), roc_curve(member, scores)), 3),
    )


def audit(rows: int = 10_000) -> float:
    """Seconds for an audit of two attacks over eight cohorts and twenty classes."""
    cohort, label = np.arange(rows) * 8 // rows, RNG.integers(20, size=rows)
    sample = Sample(
        member=RNG.random(rows) < 0.5,
        unit=np.array([f"record {row}" for row in range(rows)], object),
        cohorts={str(c): np.flatnonzero(cohort == c) for c in range(8)},
        recent=np.flatnonzero(cohort == 7),
        slices=tuple(
            Slice("mia_class_auc", {"class": str(c)}, np.flatnonzero(label == c)) for c in range(20)
        ),
    )
    scores = {name: RNG.normal(size=rows) + sample.member / 2 for name in ("loss", "rmia_offline")}
    judge = Judge(AlertSettings(), "rmia_offline", coins=True)
    losses = np.exp(-scores["loss"])
    return fastest(
        lambda: judge.audit(Findings("1"), sample, scores, end_of_window=True, losses=losses)
    )


if __name__ == "__main__":
    for name, decimals in (("distinct", 15), ("tied", 2)):
        small, _ = statistics(100_000, decimals)
        ours, theirs = statistics(1_000_000, decimals)
        print(f"A million {name} scores: {ours:.3f} s, {theirs / ours:.1f}x scikit-learn's speed")
        print(f"  ten times the rows: {ours / small:.1f}x the time")
    print(f"Readings, alerts and verdict for 10,000 records: {1000 * audit():.1f} ms")
