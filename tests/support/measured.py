"""Audits of probed, private and federated runs: stated readings, and the real alerts on them."""

import numpy as np

from privdrift.attacks.share import Share
from privdrift.monitor.learner_checks.dp_games import CANARIES, Game
from privdrift.monitor.learner_checks.dp_promise import DpPromise
from privdrift.monitor.learner_checks.federated_clients import report_round
from privdrift.monitor.stability.alerts import ProbeAlerts
from privdrift.monitor.stability.settings import ProbeSettings

from .reports import stated

PROBES = ("generalization", "loss_threshold", "rank:targets", "randomised:(none)")


def calm(snapshot):
    """Within budget, with the verdict's gauges."""
    findings = stated(snapshot, {"a": 0.52})
    for status in ("within budget", "inconclusive", "over budget"):
        findings.add("verdict", {"status": status}, status == "within budget")
    return findings


def add(findings, metric, value, **labels):
    findings.add(metric, labels, value, value - 0.02, value + 0.02)


def probed(findings, alerts, advantage=0.0, rank=0.2, names=("sex",)):
    """`names` serve as attributes, domains and features. `alerts` comes from `probe_alerts`."""
    measures = {"rank:targets": Share(rank / 2, 1e-5, 2000)}
    for name in names:
        measures[f"attribute:{name}"] = Share((1 + advantage) / 2, 1e-5, 2000)
        add(findings, "attribute_advantage", advantage, attribute=name)
        add(findings, "attribute_accuracy", 0.55 + advantage, attribute=name)
        findings.add("attribute_floor", {"attribute": name}, 0.51)
        add(findings, "domain_accuracy", 0.61, domain=name)
        findings.add("protocol_domain_accuracy", {"domain": name}, 0.88)
        add(findings, "randomised_auc", 0.59, features=name)
        add(findings, "randomised_domain_auc", 0.54, features=name, domain=name)
    add(findings, "randomised_auc", 0.97, features="(none)")
    add(findings, "mean_rank_share", rank, pairs="targets")
    findings.add("mean_rank", {"pairs": "targets"}, 100 * rank)
    for top, overlap in {"1": 0.15, "10": 0.45}.items():
        findings.add("overlap", {"pairs": "targets", "top": top}, overlap)
    for split, accuracy in {"member": 0.99, "ood": 0.63, "permuted": 0.34}.items():
        add(findings, "accuracy", accuracy, cohort="all", split=split)
    add(findings, "generalization_gap", 0.36)
    for protocol, accuracy in {"ood": 0.87, "source": 0.53}.items():
        findings.add("protocol_accuracy", {"protocol": protocol, "cohort": "all"}, accuracy)
    for probe in {*PROBES, *measures}:
        findings.add("probe_success", {"probe": probe}, 1)
    alerts.update(findings, measures, settled=True)
    alerts.report(findings)
    return findings


def probe_alerts():
    return ProbeAlerts(ProbeSettings(), 0.05)


def private(findings, promise=None, spent=0.5, *, budget=2.0, exposed=False, seeded=False):
    """A window ends at each audit. If `exposed`, its 400 canaries are told apart without fail."""
    facts = {"epsilon_spent": spent, "epsilon_budget": budget, "delta": 1e-5}
    facts |= {"private": not seeded, "budget_spent": spent == budget}
    scores = np.linspace(0, 1, 200)
    games = [Game(CANARIES, scores + 2 * exposed, scores)]
    windows = int(findings.snapshot)
    (promise or DpPromise()).audit(findings, facts, lambda: games, windows=windows, last=False)
    return findings


def federated(findings, shared, own=(), dropped=0):
    """`shared` and `own` are AUCs by client."""
    counts = {"trained": len(shared), "empty": 0, "failed": 0, "stalled": dropped, "diverged": 0}
    facts = {f"clients_{outcome}": count for outcome, count in counts.items()}
    report_round(findings, facts | {"clients_dropped_total": 3 * dropped})
    for metric, aucs in {"mia_client_auc": shared, "mia_client_model_auc": dict(own)}.items():
        for client, auc in aucs.items():
            add(findings, metric, auc, attack="loss", client=client)
    return findings


def everything(names=("sex", "site")):
    """Four audits within budget. At the last, every alert of the probes and of DP fires."""
    alerts, promise, history = probe_alerts(), DpPromise(), []
    for number, (advantage, rank) in enumerate(
        [(0, 0.6), (0.03, 0.2), (0.06, 0.25), (0.3, 0.7)], 1
    ):
        findings = probed(calm(number), alerts, advantage, rank, names)
        private(findings, promise, number / 2, exposed=number == 4)
        own = dict.fromkeys(names, 0.6 + number / 20)
        history.append(federated(findings, dict.fromkeys(names, 0.53), own, dropped=1))
    return history
