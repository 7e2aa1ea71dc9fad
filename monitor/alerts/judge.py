"""Scores in; readings, alerts and a verdict out. The monitor and `privdrift audit` share it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from ...attacks.estimate import MIN_UNITS
from ...attacks.spending import alpha_spent
from ...streams.batch import Array
from ...streams.errors import InputError
from ...streams.formats import Format
from ..leakage import curves, membership
from ..leakage.comparisons import Comparisons, UnitKeys
from ..leakage.crossed import CrossedComparisons
from ..leakage.epsilon import EpsilonAudit
from ..leakage.labels import RELEASES, cohort_label, cohort_name, slice_label
from ..leakage.membership import Leakage
from ..leakage.peaks import Peaks
from ..leakage.sample import Sample
from ..readings import ALL, Findings
from . import AlertSettings
from .baseline import BASELINE_UNITS, Baseline, Change, candidate
from .checks import BUDGET, RISE, lines, tail
from .episodes import Episodes
from .grounds import Grounds
from .merging import groups_of
from .rise import report_changes, report_detectable
from .sentences import subject
from .verdict import STATUSES, verdict

FORMAT = Format(lambda state: state | {"first_attacks": True, "leaking": []})


class Judge:
    """Audits one run's snapshots in order.

    `primary` is the attack that rises and epsilon rest on, fixed for the run. `coins` says that a
    fair coin made each unit a member or a holdout, which the lower bound on epsilon needs. That
    bound is left to `DpPromise` where the learner has `promised` one. `state` is what `state()`
    returned before a restart.
    """

    def __init__(
        self,
        settings: AlertSettings,
        primary: str,
        *,
        coins: bool,
        promised: bool = False,
        state: Mapping[str, Any] | None = None,
    ) -> None:
        self._settings, self._primary, self._coins = settings, primary, coins
        self._promised = promised
        if state := FORMAT.read(state, "the stored state of the alerts"):
            self._check_attack(state["primary"], "This run's alerts")
        self.first_attacks: bool = state.get("first_attacks", False)
        """Whether the run began under release 0.1, and so keeps to that release's attacks."""
        self.leaking: tuple[str, ...] = tuple(state.get("leaking", ()))
        """The cohorts that were over a budget at the last audit, oldest first."""
        self._audits: int = state.get("audits", 0)
        self._episodes = Episodes(settings, primary, state.get("episodes"))
        self._peaks = Peaks(state.get("peaks"))
        self._epsilon = EpsilonAudit(**state.get("epsilon", {}))
        self._pinned: dict[str, Any] | None = state.get("baseline")
        self._baseline = None if self._pinned is None else Baseline.from_json(self._pinned)
        self._unit_keys = UnitKeys()
        self._last: tuple[str, dict[str, Leakage]] = "", {}
        self.merged: Mapping[str, Sequence[str]] = {}
        """By the name of a cohort, those that have become part of it since the baseline."""

    @property
    def baseline_snapshot(self) -> str | None:
        return self._baseline.snapshot if self._baseline else None

    @property
    def baseline_cohorts(self) -> tuple[str, ...]:
        """The cohorts that are compared with themselves, and so should stay in the pool."""
        return tuple(map(cohort_name, self._baseline.cohorts)) if self._baseline else ()

    def audit(
        self,
        findings: Findings,
        sample: Sample,
        scores: Mapping[str, Array],
        *,
        end_of_window: bool,
        losses: Array | None = None,
        drifting: Sequence[str] | None = (),
        deciding: Sequence[str] = (),
        releases: Mapping[str, Leakage] | None = None,
        complete: bool = True,
    ) -> None:
        """Add the membership readings, the privacy alerts and the verdict to `findings`.

        `scores` has an array over the sample's rows for each attack; NaN means that a row has no
        score. `drifting` names the drift alerts that are firing, and is None where nothing ever
        watches drift. The worst of the primary attack, those `deciding` and any on two `releases`
        is held to the budgets; `complete` says that they had all their evidence. Each of these
        `findings.details` is there if it can be made:

            roc       {"cohort": label, "curves": {attack: {"fpr": [...], "tpr": [...]}}}
            losses    {"cohort": label, "scale": "log" or "linear", "edges": [31 numbers],
                       "member": [30 counts], "holdout": [30 counts]}
            baseline  {"snapshot": name, "attack": name, "reason": text, "worst": label,
                       "auc": {label: number}, "over_budget": bool}

        A curve ascends to (1, 1), and its first points may be 0 on either axis.
        """
        scores = {attack: _column(attack, values, sample) for attack, values in scores.items()}
        losses = None if losses is None else _column("the losses", losses, sample)
        compared = Comparisons if sample.model is None else CrossedComparisons
        comparisons = compared(sample, self._unit_keys)
        self._audits += 1
        deciding = list(dict.fromkeys([self._primary, *deciding]))
        leakages, sliced = self._measure(findings, comparisons, scores, deciding)
        if not sample.thinned:
            # Half, as the budget alert leaves its cohorts when there are slices too.
            alpha = alpha_spent(self._settings.alpha, self._audits) / 2 / len(comparisons.rows)
            self._peaks.update(findings, comparisons.rows, leakages, tail(alpha))
        self._last = findings.snapshot, leakages

        is_baseline = self._baseline is None and end_of_window and self._pin()
        changes = self._compare(findings, leakages, is_baseline)
        changes = {} if is_baseline else changes
        others = {attack: each for attack, each in leakages.items() if attack not in deciding}
        groups = groups_of(comparisons, self._settings.resolution)
        grounds = Grounds(self._settings, sample, self._primary, sliced, others, releases, groups)
        self._decide(findings, comparisons, grounds, changes, drifting, complete)
        if self._coins and not self._promised:
            if end_of_window and self._primary in leakages:
                rows = comparisons.rows[ALL] if sample.unchosen is None else sample.unchosen
                self._epsilon.test(*comparisons.sides(scores[self._primary], rows))
            self._epsilon.report(findings)
        self._illustrate(findings, comparisons, leakages, losses)

    def candidate(self) -> dict[str, Any] | None:
        """What `accept_baseline` needs to pin the audit just done; None if it was too small."""
        return candidate(self._last[0], self._primary, self._last[1])

    def accept_baseline(self, candidate: Mapping[str, Any], reason: str) -> None:
        """Compare later audits with this one. Rises over the old baseline stop firing."""
        baseline = Baseline.from_json(candidate)
        self._check_attack(baseline.attack, "That baseline's AUCs")
        self._baseline, self._pinned = baseline, {**candidate, "reason": reason}
        self._episodes.clear(RISE)

    def state(self) -> dict[str, Any]:
        """JSON values from which another `Judge` goes on identically."""
        fields = {
            "primary": self._primary,
            "first_attacks": self.first_attacks,
            "leaking": list(self.leaking),
            "audits": self._audits,
            "episodes": self._episodes.state(),
            "peaks": self._peaks.state(),
            "epsilon": asdict(self._epsilon),
            "baseline": self._pinned,
        }
        return FORMAT.write(fields)

    def _measure(
        self,
        findings: Findings,
        comparisons: Comparisons,
        scores: Mapping[str, Array],
        deciding: Sequence[str],
    ) -> tuple[dict[str, Leakage], dict[str, Leakage]]:
        """Each attack's cohorts, and each deciding attack's cohorts and slices."""
        uneven = not self._coins and comparisons.uneven()
        membership.report_counts(findings, comparisons)
        leakages, sliced = {}, {attack: Leakage({}, {}) for attack in deciding}
        for attack, values in scores.items():
            if len(values) and np.isnan(values).all():
                findings.skip("mia_auc", {"attack": attack}, "no record has a score")
                continue
            leakages[attack] = membership.measure(comparisons, values, uneven=uneven)
            membership.report_attack(findings, comparisons, attack, leakages[attack])
            if attack in deciding:
                slices = membership.report_slices(
                    findings, comparisons, attack, values, uneven=uneven
                )
                sliced[attack] = leakages[attack].with_slices(slices)
        if self._primary not in leakages:
            del sliced[self._primary]
        return leakages, sliced

    def _pin(self) -> bool:
        if self._audits <= self._settings.warmup or (first := self.candidate()) is None:
            return False
        self.accept_baseline(first, f"the first end-of-window audit with {BASELINE_UNITS} a side")
        return True

    def _compare(
        self, findings: Findings, leakages: Mapping[str, Leakage], is_baseline: bool
    ) -> dict[str, Change]:
        """Report every attack against the baseline, and return the primary's changes."""
        if self._baseline is None or self._pinned is None:
            reason = (
                f"there is no baseline yet: it needs an end-of-window audit with {BASELINE_UNITS} "
                "members and as many holdouts, after any warm-up"
            )
            findings.skip("privacy_drift", {}, reason)
            return {}
        changes = {}
        for attack, leakage in leakages.items():
            changes[attack] = self._baseline.compare(attack, leakage, self.merged)
            report_changes(findings, attack, changes[attack], is_baseline=is_baseline)
            if attack not in self._baseline.aucs:
                findings.skip("privacy_drift", {"attack": attack}, "the baseline lacks the attack")
        if own := changes.get(self._primary):
            tests = [label for label in own if label not in leakages[self._primary].aliases]
            alpha = min(self._episodes.allowances(RISE, tests).values())
            report_detectable(findings, self._primary, own, self._settings.rise, alpha)
        self._describe_baseline(findings, self._baseline, self._pinned["reason"])
        return own or {}

    def _describe_baseline(self, findings: Findings, baseline: Baseline, reason: str) -> None:
        aucs, worst = baseline.aucs[self._primary], baseline.worst(self._primary)
        over_budget = aucs[worst].bounds()[0] > self._settings.budget
        findings.details["baseline"] = {
            "snapshot": baseline.snapshot,
            "attack": self._primary,
            "reason": reason,
            "worst": worst,
            "auc": {label: auc.value for label, auc in aucs.items()},
            "over_budget": over_budget,
        }
        if over_budget and findings.snapshot != baseline.snapshot:
            findings.warnings.append(
                f"The baseline, snapshot {baseline.snapshot}, is already over budget with AUC "
                f"{aucs[worst].value:.3f} on {subject(worst)}, so no rise does not mean no leak."
            )

    def _decide(
        self,
        findings: Findings,
        comparisons: Comparisons,
        grounds: Grounds,
        changes: Mapping[str, Change],
        drifting: Sequence[str] | None,
        complete: bool,
    ) -> None:
        tested, thinned = {}, grounds.sample.thinned
        if (primary := grounds.deciding.get(self._primary)) is None:
            reason = f"the {self._primary} attack has no scores, so alerts stay as they were"
            findings.skip("alert", {}, reason)
        else:
            shown = {*comparisons.rows, *(slice_label(s) for s in comparisons.slices if s.shown)}
            shown |= set() if grounds.releases is None else {RELEASES}
            if not thinned:
                self._episodes.retire(findings, shown)
            for attack, leakage in grounds.tested.items():
                aucs = {label: auc for label, auc in leakage.aucs.items() if label in shown}
                tested[attack] = replace(leakage, aucs=aucs)
            for label in (label for label in comparisons.rows if label not in comparisons.aliases):
                if label not in primary.aucs or not primary.aucs[label].bounded:
                    reason = f"not enough data: it needs {MIN_UNITS} members and as many holdouts"
                    findings.skip("alert", {"kind": BUDGET, "cohort": label}, reason)
        complete = complete and all(leakage.aucs for leakage in grounds.deciding.values())
        self._episodes.update(
            findings, tested, changes, drifting, complete=complete, thinned=thinned
        )
        findings.verdict = verdict(grounds, self._episodes.firing)
        for status in STATUSES:
            findings.add("verdict", {"status": status}, status == findings.verdict.status)
        for kind, line in lines(self._settings).items():
            findings.add("alert_threshold", {"kind": kind}, line)
        over = {alert.cohort for alert in self._episodes.firing} | {n for _, n in grounds.leaks}
        over |= set() if complete and not thinned else set(map(cohort_label, self.leaking))
        self.leaking = tuple(cohort_name(label) for label in comparisons.cohorts if label in over)

    def _illustrate(
        self,
        findings: Findings,
        comparisons: Comparisons,
        leakages: Mapping[str, Leakage],
        losses: Array | None,
    ) -> None:
        leading = leakages.get(self._primary) or next(iter(leakages.values()), None)
        if leading is None or (cohort := curves.most_telling(leading)) is None:
            return
        findings.details["roc"] = curves.roc_curves(cohort, leakages)
        if losses is not None:
            sides = comparisons.sides(losses, comparisons.rows[cohort])
            if histograms := curves.loss_histograms(cohort, *sides):
                findings.details["losses"] = histograms

    def _check_attack(self, found: str, what: str) -> None:
        if found != self._primary:
            raise InputError(
                f"{what} rest on the {found} attack, but the settings now choose {self._primary}. "
                "Restore the attacks and references that the run began with, or start a new run."
            )


def _column(name: str, values: Array, sample: Sample) -> Array:
    column = np.asarray(values, np.float64)
    if column.shape != (len(sample.member),):
        raise ValueError(
            f"{name} gave values of shape {column.shape} for {len(sample.member)} records"
        )
    return column
