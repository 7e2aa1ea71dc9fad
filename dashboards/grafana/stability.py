"""Does the model rest on stable features, and does it give away attributes?"""

from functools import partial

from ...monitor.readings import ALL
from ..kinds import ATTRIBUTE_LEAK, STABILITY_DROP
from ..promql import among
from .panels import SHARE, Panel, band, chart, dashed, timeline
from .privacy import FIRING
from .queries import Query, episodes, first_ten, gauge

PROBED_SPLITS = ("ood", "permuted")

_NO_DOMAINS = "Not measured: it needs records with a domain"
_NO_TARGETS = "Not measured: it needs test records of a domain that never trains"
_NO_PAIRS = "Not measured: it needs matches across domains, or probes.augmented"
_NO_FEATURES = "Not measured: it needs a table, and probes.randomised"
_NO_ATTRIBUTE = "Not measured: it needs a domain, or probes.attributes"

# With probes.every, a reading may last for one step of the query, which draws no line.
_chart = partial(chart, dots=True)


def panels() -> list[Panel]:
    return [
        timeline(
            "Alerts of the probes",
            "An attribute leak is a privacy alert. A stability drop only warns.",
            episodes("alert", "{kind} {cohort}", kind=among((ATTRIBUTE_LEAK, STABILITY_DROP))),
            FIRING,
            width=24,
            empty="Not tested: no attribute is inferred, and no rank has a baseline",
        ),
        *_attributes(),
        *_ranks(),
        *_randomised(),
        *_generalization(),
    ]


def _attributes() -> list[Panel]:
    budget = gauge("alert_threshold", "budget", kind=ATTRIBUTE_LEAK)
    return [
        _chart(
            "Attribute inference",
            "Accuracy of an attacker who sees the model's outputs. The floor is that of always "
            "guessing the commonest value.",
            [
                gauge("attribute_accuracy", "{attribute}"),
                dashed(gauge("attribute_floor", "floor of {attribute}"), "gray"),
            ],
            unit=SHARE,
            spans=(0, 1),
            empty=_NO_ATTRIBUTE,
        ),
        _chart(
            "Attribute advantage",
            "That accuracy minus the accuracy of guessing from the true class alone. The alert "
            "needs a lower bound over the budget.",
            [gauge("attribute_advantage", "{attribute}"), dashed(budget, "red")],
            unit=SHARE,
            spans=(0, 0.2),
            empty=_NO_ATTRIBUTE,
        ),
    ]


def _ranks() -> list[Panel]:
    baseline = gauge("baseline_rank_share", "baseline of {pairs}")
    return [
        _chart(
            "Mean rank as a share of chance",
            "0 if each record lies nearest to its match, 1 at chance. Lower is more stable.",
            [gauge("mean_rank_share", "{pairs}"), dashed(baseline, "gray")],
            spans=(0, 1),
            width=8,
            empty=_NO_PAIRS,
        ),
        _chart(
            "Mean rank",
            "Records of its class that lie nearer to a record than its match. It grows with the "
            "pool, so compare runs by the share of chance.",
            [gauge("mean_rank", "{pairs}")],
            spans=(0, 10),
            width=8,
            empty=_NO_PAIRS,
        ),
        _chart(
            "Overlap",
            "Matches that are the nearest record of their class, or among the nearest ten.",
            [gauge("overlap", "{pairs}, top {top}")],
            unit=SHARE,
            spans=(0, 1),
            width=8,
            empty=_NO_PAIRS,
        ),
    ]


def _randomised() -> list[Panel]:
    return [
        _chart(
            "Randomised AUC",
            "AUC for the classes once the features are shuffled. At 0.5 the model relied wholly "
            "on them. For (none), nothing is shuffled.",
            [gauge("randomised_auc", "{features}")],
            spans=(0.5, 1),
            empty=_NO_FEATURES,
        ),
        _chart(
            "Randomised AUC by target domain",
            "The ten lowest at each time.",
            [first_ten("bottomk", gauge("randomised_domain_auc", "{features} in {domain}"))],
            spans=(0.5, 1),
            empty=f"{_NO_FEATURES}, and a target domain",
        ),
    ]


def _generalization() -> list[Panel]:
    return [
        _chart(
            "Accuracy on target domains",
            "`ood` is the domains that never train, and `permuted` the permuted test, if any.",
            [gauge("accuracy", "{split}", cohort=ALL, split=among(PROBED_SPLITS))],
            unit=SHARE,
            width=8,
            empty=_NO_TARGETS,
        ),
        _chart(
            "Generalization gap",
            "Accuracy on members minus accuracy on the target domains, with its 95% interval.",
            band("generalization_gap", "gap"),
            unit=SHARE,
            spans=(0, 0.1),
            width=8,
            empty=_NO_TARGETS,
        ),
        _chart(
            "Accuracy by domain",
            "On records that never train. The ten lowest domains at each time.",
            [first_ten("bottomk", gauge("domain_accuracy", "{domain}"))],
            unit=SHARE,
            width=8,
            empty=_NO_DOMAINS,
        ),
        _attack(
            "Loss-threshold attack",
            "Against the target domains (`ood`) it mixes shift with memorisation; `source` shows "
            "memorisation alone.",
            gauge("protocol_accuracy", "{protocol}", protocol=among(("ood", "source"))),
        ),
        _attack(
            "Loss-threshold attack by target domain",
            "The ten highest at each time. It includes shift.",
            first_ten("topk", gauge("protocol_domain_accuracy", "{domain}")),
        ),
    ]


def _attack(title: str, description: str, query: Query) -> Panel:
    description = f"Balanced accuracy: 50% is guessing. {description} It raises no alert."
    return _chart(title, description, [query], unit=SHARE, spans=(0.5, 0.75), empty=_NO_TARGETS)
