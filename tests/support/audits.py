"""Gaussian scores with a chosen AUC, and a `Judge` to put them through."""

import numpy as np
from scipy.special import ndtri

from privdrift.monitor.alerts import AlertSettings
from privdrift.monitor.alerts.judge import Judge
from privdrift.monitor.leakage.sample import Sample
from privdrift.monitor.readings import Findings


def shift(auc):
    """Members N(d, 1) against holdouts N(0, 1) have AUC Phi(d / sqrt(2))."""
    return np.sqrt(2) * ndtri(auc)


def draw(rng, aucs, size=1000, recent=None):
    """A sample with `size` units a side in each named cohort, and its scores."""
    sizes = size if isinstance(size, dict) else dict.fromkeys(aucs, size)
    member = np.concatenate([np.arange(2 * sizes[name]) < sizes[name] for name in aucs])
    cohort = np.repeat(list(aucs), [2 * sizes[name] for name in aucs])
    unit = np.array([f"{name}/{i}" for name in aucs for i in range(2 * sizes[name])], object)
    rows = {name: np.flatnonzero(cohort == name) for name in aucs}
    scores = rng.normal(size=len(member))
    for name, auc in aucs.items():
        scores[rows[name]] += member[rows[name]] * shift(auc)
    return Sample(member, unit, rows, rows.get(recent)), scores


class Run:
    """Numbers the snapshots, so that a test gives only the scores."""

    def __init__(self, primary="loss", *, coins=True, seed=0, **settings):
        self.settings, self.primary = AlertSettings(**settings), primary
        self.judge = Judge(self.settings, primary, coins=coins)
        self.rng, self.audits = np.random.default_rng(seed), 0

    def audit(self, sample, scores, end_of_window=True, **options):
        self.audits += 1
        findings = Findings(str(self.audits), time="2026-01-01T00:00:00Z")
        scores = scores if isinstance(scores, dict) else {self.primary: scores}
        self.judge.audit(findings, sample, scores, end_of_window=end_of_window, **options)
        return findings

    def step(self, aucs, size=1000, recent=None, **options):
        return self.audit(*draw(self.rng, aucs, size, recent), **options)


def firing(findings, kind=None):
    return {(a.kind, a.cohort) for a in findings.alerts if kind in (None, a.kind)}
