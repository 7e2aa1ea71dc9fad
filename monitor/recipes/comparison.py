"""Candidates side by side, and the choice among them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...attacks.estimate import TAIL, Estimate
from ...attacks.replicates import t_score
from ..alerts.kinds import PRIVACY_KINDS
from ..notebook import interval, paragraph, table
from ..readings import RECIPE, Findings, Verdict
from ..utility import LOWER_IS_BETTER
from .chart import chart
from .folds import PAIRS
from .trial import RecipeTrial

FAILED = "failed"


@dataclass(frozen=True, repr=False)
class Comparison:
    findings: dict[str, Findings]
    """By candidate. One that failed has an inconclusive verdict, which gives the cause."""
    best: str | None
    """The most useful candidate that is within budget even allowing for how many were tried."""
    reason: str
    scoring: str
    """The utility that ranks them."""
    rows: list[dict[str, Any]]
    """One a candidate, with its `name`, `status` and worst `attack`, and `auc` and each utility
    as an `Estimate`. Keys that end in `_difference` are paired with the first candidate's."""

    def __repr__(self) -> str:
        lines = [self._titles(), *self._cells()]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        text = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
        return "\n".join([*text, *self._sentences()])

    def _repr_html_(self) -> str:
        parts = [table(self._titles(), self._cells()), *map(paragraph, self._sentences())]
        limits = (each.one("alert_threshold", kind="mia_budget") for each in self.findings.values())
        if budget := next(filter(None, limits), None):
            parts.append(chart(self.rows, self.scoring, budget.value, self.best))
        return "".join(parts)

    def _titles(self) -> list[str]:
        return ["candidate", "verdict", "worst AUC", "difference", self.scoring, "difference"]

    def _cells(self) -> list[list[str]]:
        def cells(row: Mapping[str, Any], key: str) -> list[str]:
            own, change = row.get(key), row.get(f"{key}_difference")
            return [
                f"{own.value:.3f}" if own else "",
                interval(change.value, change.low, change.high, "+.3f") if change else "",
            ]

        return [
            [row["name"], row["status"], *cells(row, "auc"), *cells(row, self.scoring)]
            for row in self.rows
        ]

    def _sentences(self) -> list[str]:
        doubted = [row["name"] for row in self.rows if row["status"] in (FAILED, "inconclusive")]
        causes = [
            f"{n}: {verdict.reason}" for n in doubted if (verdict := self.findings[n].verdict)
        ]
        warnings = dict.fromkeys(w for each in self.findings.values() for w in each.warnings)
        return [*causes, *(f"Warning: {warning}" for warning in warnings), self.reason]


def choose(trials: Mapping[str, RecipeTrial | str], scoring: str) -> Comparison:
    """A candidate that failed is given as the cause."""
    done = {name: trial for name, trial in trials.items() if isinstance(trial, RecipeTrial)}
    first = next(iter(done.values()), None)
    rows = [{"name": name, **_row(trial, first)} for name, trial in trials.items()]
    passed = [row["name"] for row in rows if row["status"] == "within budget"]
    sure = [name for name in passed if _is_sure(done[name], len(done))]
    ranked = [row for row in rows if row["name"] in sure and scoring in row]
    sign = -1 if scoring in LOWER_IS_BETTER else 1
    best = max(ranked, key=lambda row: sign * row[scoring].value)["name"] if ranked else None
    if best is not None:
        reason = f"Best: {best}, the most useful by {scoring} of those within budget."
    elif sure:
        reason = f"There is no best, since no candidate within budget has a {scoring}."
    else:
        reason = "There is no best, since no candidate is surely within budget."
    if close := [name for name in passed if name not in sure]:
        reason += f" Too near the budget to be chosen among {len(done)}: {', '.join(close)}."
    findings = {
        name: trial.findings if isinstance(trial, RecipeTrial) else _failure(trial)
        for name, trial in trials.items()
    }
    return Comparison(findings, best, reason, scoring, rows)


def _row(trial: RecipeTrial | str, first: RecipeTrial | None) -> dict[str, Any]:
    if isinstance(trial, str) or first is None or (verdict := trial.findings.verdict) is None:
        return {"status": FAILED}
    alerted = any(alert.kind in PRIVACY_KINDS for alert in trial.findings.alerts)
    status = "privacy alert" if alerted and verdict.status != "over budget" else verdict.status
    row: dict[str, Any] = {"status": status, "attack": trial.attack}
    own, base = ({"auc": each.leakage, **each.utility} for each in (trial, first))
    for name in own:
        row[name] = own[name].estimate()
        if trial is not first and name in base:
            row[f"{name}_difference"] = (own[name] - base[name]).estimate()
    aucs = trial.findings.select("mia_auc", attack=trial.attack)
    auc = max(aucs, key=lambda reading: reading.value == trial.leakage.value)
    return row | {"auc": Estimate(auc.value, auc.low, auc.high)}


def _is_sure(trial: RecipeTrial, candidates: int) -> bool:
    """Whether its upper bounds still hold if all candidates share the error of one.

    A bound that is over the budget in a pass is of a small cohort, which was judged with others.
    """
    stretch = t_score(TAIL / candidates, PAIRS - 1) / t_score(TAIL, PAIRS - 1)
    budget = trial.findings.select("alert_threshold", kind="mia_budget")[0].value
    return all(
        auc.value + stretch * (auc.high - auc.value) < budget
        for attack in trial.deciding
        for auc in trial.findings.select("mia_auc", attack=attack)
        if auc.high is not None and auc.high < budget
    )


def _failure(cause: str) -> Findings:
    reason = f"{cause[:1].upper()}{cause[1:]}"
    verdict = Verdict("inconclusive", reason, "loss", weak=False)
    return Findings(RECIPE, verdict=verdict, details={RECIPE: True})
