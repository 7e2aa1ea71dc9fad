"""Does private training keep its promise, and which federated clients leak or drop out?"""

from ...monitor.alerts.checks import BUDGET
from ..kinds import DP_BUDGET, DP_VIOLATION
from ..promql import among
from .panels import Panel, chart, dashed, figure, timeline
from .privacy import AUC_SPAN, FIRING, epsilons
from .queries import Query, episodes, first_ten, gauge, worst_attack

_NO_DP = "Not trained with differential privacy"
_NO_CLIENTS = "Not federated"


def panels() -> list[Panel]:
    return [*_figures(), *_private(), *_clients()]


def _figures() -> list[Panel]:
    private, alert = gauge("dp_private", "").expr, gauge("alert", "", kind=DP_VIOLATION).expr
    # The first that exists. The alert has no gauge unless its test could have failed.
    promise = f"2 * ({alert} == 1)", f"{private} == 0", f"3 + {alert}", private
    return [
        figure(
            "Promise",
            "Whoever knows dp.seed can remove the noise. An audit can refute a promise, but never "
            "confirm one. Unchecked means that no test has run, or the last could not have failed.",
            Query("\nor ".join(promise), "promise"),
            states={
                0: ("not private: fixed seed", "red"),
                1: ("unchecked", "yellow"),
                2: ("refuted", "red"),
                3: ("stood its last test", "green"),
            },
            empty=_NO_DP,
        ),
        figure(
            "Epsilon spent",
            "By the learner's accountant, at the audited snapshot. It covers the weights only.",
            gauge("epsilon_spent", "spent"),
            decimals=3,
            empty=_NO_DP,
        ),
        figure(
            "Delta",
            "Of the promise and of the audit's lower bound.",
            gauge("dp_delta", "delta"),
            unit="sci",
            decimals=1,
            empty=_NO_DP,
        ),
        figure(
            "Clients dropped",
            "Times that a client failed, stalled or diverged, in all rounds so far.",
            gauge("dropped_clients", "dropped"),
            empty=_NO_CLIENTS,
        ),
    ]


def _private() -> list[Panel]:
    return [
        epsilons("Epsilon spent and shown"),
        timeline(
            "Alerts on differential privacy",
            "A violation is a privacy alert. A spent budget only warns: training has stopped.",
            episodes("alert", "{kind}", kind=among((DP_VIOLATION, DP_BUDGET))),
            FIRING,
            empty=_NO_DP,
        ),
    ]


def _clients() -> list[Panel]:
    def aucs(metric: str) -> list[Query]:
        # The budget is every run's, and alone it would hide why the panel is empty.
        budget = gauge("alert_threshold", "", kind=BUDGET)
        beside = Query(f"{budget.expr} and {gauge(metric, '').expr}", "budget")
        clients = first_ten("topk", worst_attack(gauge(metric, "client {client}, {attack}")))
        return [clients, dashed(beside, "red")]

    return [
        chart(
            "AUC by client",
            "Of the global model on each client's records: the ten highest at each time. Small "
            "clients are noisy. Each is shown by its worst attack, which is held to the budget.",
            aucs("mia_client_auc"),
            spans=AUC_SPAN,
            width=8,
            empty=_NO_CLIENTS,
        ),
        chart(
            "AUC of the clients' own models",
            "Before averaging, which is what the server sees: the ten highest at each time. It "
            "raises no alert.",
            aucs("mia_client_model_auc"),
            spans=AUC_SPAN,
            width=8,
            empty="Not measured: it needs federation.keep_models",
        ),
        chart(
            "Clients in the audited round",
            "Those that failed, stalled or diverged were left out of the average.",
            [gauge("round_clients", "{outcome}")],
            spans=(0, 2),
            width=8,
            empty=_NO_CLIENTS,
        ),
    ]
