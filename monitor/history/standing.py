"""How an audit stands after its reaudits. The gravest verdict counts, whichever came last."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..alerts.kinds import PRIVACY_KINDS
from ..alerts.worst import deciding
from ..readings import Findings, Reading, Verdict

FACED, PROVEN = "faced", "proven"
"""Details of a reaudit: the attacks that it made, and those among them that showed a leak."""
TWO_RELEASES = "the comparison of two releases"
"""Counts as one attack in both."""
OVERRULED = "overruled"
"""The detail of a standing that a reaudit made graver: the first status, and its `FACED`."""
UNFACED = "unfaced"
"""That of a pass which has yet to face attacks that put another snapshot over budget: those."""

PASSED, UNSURE, ALERTED = range(3)


def gravity(findings: Findings) -> int:
    if any(alert.kind in PRIVACY_KINDS for alert in findings.alerts):
        return ALERTED
    return PASSED if findings.verdict and findings.verdict.status == "within budget" else UNSURE


def is_withdrawn(findings: Findings) -> bool:
    return findings.details.get(OVERRULED, {}).get("status") == "within budget"


def standing(audit: Findings, reaudits: Sequence[Findings], proven: Mapping[str, str]) -> Findings:
    """`proven` has each attack that showed a leak in any reaudit, and that reaudit's snapshot."""
    gravest = max([audit, *reaudits], key=gravity)
    if gravest is not audit:
        return _overruled(audit, gravest)
    if proven and gravity(audit) == PASSED:
        faced = _attacks_of(audit).union(*(each.details[FACED] for each in reaudits))
        if unfaced := {attack: at for attack, at in proven.items() if attack not in faced}:
            return _doubted(audit, unfaced)
    return audit


def _overruled(audit: Findings, reaudit: Findings) -> Findings:
    """The reaudit's figures take the place of the audit's, since the verdict rests on them."""
    assert reaudit.verdict is not None
    first = audit.verdict.status if audit.verdict else "inconclusive"
    change = "withdrew its pass" if gravity(audit) == PASSED else "found it over budget"
    reason = f"A reaudit at {reaudit.time} {change}. {reaudit.verdict.reason}"
    # The peaks are those of the weaker attacks.
    readings = {_key(r): r for r in audit.readings if r.metric != "mia_auc_peak"}
    measured = {reading.metric for reading in reaudit.readings}
    return replace(
        audit,
        readings=list((readings | {_key(r): r for r in reaudit.readings}).values()),
        gaps=[gap for gap in audit.gaps if gap.metric not in measured] + reaudit.gaps,
        alerts=audit.alerts + reaudit.alerts,
        verdict=replace(reaudit.verdict, reason=reason),
        warnings=list(dict.fromkeys(audit.warnings + reaudit.warnings)),
        details=audit.details
        | {name: reaudit.details[name] for name in ("roc", "losses") if name in reaudit.details}
        | {OVERRULED: {"status": first, FACED: reaudit.details[FACED]}},
    )


def _doubted(audit: Findings, unfaced: Mapping[str, str]) -> Findings:
    """A monitor goes on with its own attacks, which would pass the next snapshot as they did."""
    assert audit.verdict is not None
    named = [attack for attack in unfaced if attack != TWO_RELEASES]
    option = f" --attacks {','.join(named)}" if named else ""
    reason = (
        f"It passed its audit, but has not faced {' or '.join(unfaced)}, with which a reaudit "
        f"found snapshot {next(iter(unfaced.values()))} over budget. Run `privdrift reaudit DIR "
        f"{audit.snapshot}{option}`."
    )
    verdict = Verdict("inconclusive", reason, audit.verdict.attack, audit.verdict.weak)
    readings = [
        replace(r, value=float(r.labels["status"] == verdict.status))
        if r.metric == "verdict"
        else r
        for r in audit.readings
    ]
    details = audit.details | {UNFACED: list(unfaced)}
    return replace(audit, readings=readings, verdict=verdict, details=details)


def _attacks_of(audit: Findings) -> set[str]:
    """Without those of `monitor.attacks`, which are not made on slices."""
    assert audit.verdict is not None
    made = set(deciding(audit.readings, audit.verdict.attack))
    tried = any(each.metric == "mia_release_auc" for each in (*audit.readings, *audit.gaps))
    return made | {TWO_RELEASES} if tried else made


def _key(reading: Reading) -> tuple[str, ...]:
    return reading.metric, *reading.labels.values()
