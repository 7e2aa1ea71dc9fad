"""Does the model give away who was in its training data, and where?"""

from ...monitor.alerts.checks import BUDGET, EXPOSURE, EXPOSURE_FPR, RISE
from ...monitor.alerts.kinds import PRIVACY_KINDS
from ...monitor.attack_choice import EVERY_DEFAULT
from ..promql import among
from .panels import SHARE, Panel, band, chart, dashed, figure, timeline
from .queries import Query, any_of, chosen, episodes, first_ten, gauge, worst_attack

FIRING = {0: ("quiet", "green"), 1: ("firing", "red")}
AUC_SPAN = 0.45, 0.75

_VERDICTS = {
    1: ("within budget", "green"),
    2: ("inconclusive", "yellow"),
    3: ("over budget", "red"),
}
_ALARM = 4
_ATTACK = {"attack": chosen("attack")}
_BOTH = _ATTACK | {"cohort": chosen("cohort")}
_PRIVACY = among(PRIVACY_KINDS)
_DECIDING = among(EVERY_DEFAULT)


def panels() -> list[Panel]:
    budget = dashed(gauge("alert_threshold", "budget", kind=BUDGET), "red")
    exposure = gauge("alert_threshold", f"budget at FPR {EXPOSURE_FPR}", kind=EXPOSURE)
    return [
        *_figures(),
        chart(
            "Worst attack on each cohort",
            "The highest AUC of the default attacks, which is what the budget is held against. "
            "The charts of the cohort below show only the chosen attack.",
            [
                worst_attack(gauge("mia_auc", "{cohort}, {attack}", attack=_DECIDING)),
                budget,
            ],
            spans=AUC_SPAN,
            width=24,
        ),
        chart(
            "AUC of the cohort",
            "The chance that the attack ranks a member above a holdout, with its 95% interval. "
            "Alerts use a stricter bound, so the band can cross the budget without one.",
            [
                *band("mia_auc", "AUC", **_BOTH),
                budget,
                dashed(gauge("baseline_auc", "baseline", **_BOTH), "gray"),
            ],
            spans=AUC_SPAN,
            width=24,
        ),
        chart(
            "AUC by cohort",
            "`recent` is the last window trained; `all` is the weighted mean of the cohorts.",
            [gauge("mia_auc", "{cohort}", **_ATTACK), budget],
            spans=AUC_SPAN,
        ),
        chart(
            "Peak AUC by cohort",
            "The highest so far. Whoever kept that snapshot can still reach it.",
            [gauge("mia_auc_peak", "{cohort}", **_ATTACK), budget],
            spans=AUC_SPAN,
        ),
        chart(
            "Privacy drift of the cohort",
            "AUC minus the baseline's, with its 95% interval.",
            [
                *band("privacy_drift", "drift", **_BOTH),
                dashed(gauge("alert_threshold", "least rise", kind=RISE), "red"),
            ],
            spans=(-0.05, 0.1),
        ),
        chart(
            "Members found in the cohort",
            "TPR at each false-positive rate. A rate is absent with fewer than 1/FPR holdouts.",
            [gauge("mia_tpr", "at FPR {fpr}", **_BOTH), dashed(exposure, "red")],
            unit=SHARE,
            spans=(0, 0.1),
        ),
        chart(
            "Attacks on the cohort",
            "The worst default attack is held to the budgets. Rises and epsilon rest on "
            "the task's fixed attack if the run has a reference, else on loss.",
            [gauge("mia_auc", "{attack}", cohort=chosen("cohort")), budget],
            spans=AUC_SPAN,
        ),
        chart(
            "AUC of the worst slices",
            "The ten highest classes, domains, attribute values or clients at each time, each by "
            "its worst attack. Small slices are noisy, and the highest of many is biased upward.",
            [_slices(), budget],
            spans=AUC_SPAN,
        ),
        chart(
            "AUC of two releases and whole units",
            "An attacker who compares the model before and after new records, and one who pools "
            "a unit's records of all cohorts. Both count in the verdict.",
            [_wider(), budget],
            spans=AUC_SPAN,
        ),
        chart(
            "Members found from two releases",
            f"TPR at FPR {EXPOSURE_FPR} on the newest records.",
            [gauge("mia_release_tpr", "{attack}"), dashed(exposure, "red")],
            unit=SHARE,
            spans=(0, 0.1),
        ),
        epsilons("Epsilon"),
        timeline(
            "Privacy alerts",
            "A kind is firing if it fires for any cohort, slice or attribute.",
            episodes("alert", "{kind}", kind=_PRIVACY),
            FIRING,
        ),
    ]


def epsilons(title: str) -> Panel:
    spent, private = gauge("epsilon_spent", "").expr, gauge("dp_private", "").expr
    lines = {
        "spent": Query(f"{spent} and {private} == 1", ""),
        "spent, but not private": Query(f"{spent} and {private} == 0", ""),
        "budget": gauge("epsilon_budget", ""),
        "lower bound": gauge("epsilon_lower_bound", ""),
        "ceiling": gauge("epsilon_ceiling", ""),
    }
    return chart(
        title,
        "The audit's lower bound is evidence of leakage, never a guarantee. The ceiling is what a "
        "perfect attack could show with this many records. What a private learner has spent is "
        "its promise, which the audit can refute only while it is under the ceiling.",
        [any_of(lines)],
        spans=(0, 1),
    )


def _figures() -> list[Panel]:
    firing = gauge("alert", "{kind} {cohort}", kind=_PRIVACY)
    return [
        figure(
            "Verdict",
            "On the newest audited snapshot. `privdrift check DIR` gives the reason. Within budget "
            "means that these attacks failed, not that none can succeed. A privacy alert takes the "
            "place of any verdict but over budget.",
            _verdict(),
            states=_VERDICTS | {_ALARM: ("privacy alert", "red")},
        ),
        figure(
            "Privacy alerts firing",
            "One for each kind and cohort or slice, so one leak raises many.",
            Query(f"sum({firing.expr})", "alerts"),
        ),
        figure(
            "Highest AUC now",
            "Of any cohort, under the worst default attack. A slice or two releases can be over "
            "the budget while this is under it.",
            gauge("mia_auc", "AUC", attack=_DECIDING),
            decimals=3,
        ),
        figure(
            "Reference models",
            "Paired with the audited snapshot. Without one, only weak attacks are made.",
            gauge("references", "references"),
            states={0: ("none: weak attacks only", "yellow")},
        ),
    ]


def _verdict() -> Query:
    terms = [
        f"{code} * {gauge('verdict', '', status=status).expr}"
        for code, (status, _) in _VERDICTS.items()
    ]
    firing, over = gauge("alert", "", kind=_PRIVACY), gauge("verdict", "", status="over budget")
    alarm = f"({_ALARM} * ({firing.expr} == 1) unless {over.expr} == 1)"
    return Query(f"{alarm}\nor " + "\n+ ".join(terms), "verdict")


def _slices() -> Query:
    slices = any_of(
        {
            "class": gauge("mia_class_auc", "{class} {attack}"),
            "domain": gauge("mia_domain_auc", "{domain} {attack}"),
            "attribute": gauge("mia_attribute_auc", "{attribute} {value} {attack}"),
            "client": gauge("mia_client_auc", "{client} {attack}"),
        }
    )
    # A slice has only its own labels, and the others join as empty text.
    named = f'label_join({slices.expr}, "name", "", "class", "domain", "attribute", "client")'
    valued = f'label_join({named}, "slice", " ", "part", "name", "value")'
    return first_ten("topk", worst_attack(Query(valued, "{{attack}} on {{slice}}")))


def _wider() -> Query:
    parts = {
        "two releases": gauge("mia_release_auc", "{attack}"),
        "whole units": gauge("mia_unit_auc", "{attack}"),
    }
    return worst_attack(Query(any_of(parts).expr, "{{part}}, {{attack}}"))
