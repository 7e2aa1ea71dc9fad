"""Groups the alerts that one leak raises, so that a person reads of it once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..leakage.labels import RELEASES, is_slice
from ..readings import ALL, RECENT, Alert
from .checks import BUDGET, EXPOSURE, RISE
from .kinds import PRIVACY_KINDS
from .sentences import listed, undated

_KINDS = (BUDGET, EXPOSURE, RISE)
_COHORT, _SUMMARY, _SLICE = range(3)


@dataclass(frozen=True)
class Story:
    lead: Alert
    others: tuple[Alert, ...] = ()

    @property
    def alerts(self) -> tuple[Alert, ...]:
        return self.lead, *self.others

    @property
    def also(self) -> str:
        """A sentence on the others, if there are any."""
        return f"With it: {counted(self.others)}." if self.others else ""

    def __str__(self) -> str:
        """For a line that has already named the lead's kind and snapshot."""
        return f"{undated(self.lead)} {self.also}".rstrip()


def stories(alerts: Iterable[Alert]) -> list[Story]:
    """Each alert in exactly one story, those on privacy first. `alerts` come oldest first.

    A cohort's alerts are one story. `recent`, `all` and the slices hold that cohort's records
    again, so they join it. The inhibitions in deploy/alertmanager.yml say the same.
    """
    alerts = list(alerts)
    groups: list[list[Alert]] = []
    for alert in sorted((each for each in alerts if each.kind in _KINDS), key=_order):
        hosts = [group for group in groups if _tells_of(group[0], alert)]
        # Of several leaking cohorts, one whose alert began with this one, or else the latest.
        hosts = [group for group in hosts if group[0].since == alert.since] or hosts
        if hosts:
            hosts[-1].append(alert)
        else:
            groups.append([alert])
    groups += ([alert] for alert in alerts if alert.kind not in _KINDS)
    groups.sort(key=lambda group: (group[0].kind not in PRIVACY_KINDS, group[0].kind == RISE))
    return [Story(lead, tuple(others)) for lead, *others in groups]


def counted(alerts: Sequence[Alert]) -> str:
    """Names or counts each of some membership alerts."""
    labels: dict[tuple[bool, str], dict[str, None]] = {}
    for alert in sorted(alerts, key=_order):
        apart = is_slice(alert.cohort) and alert.cohort != RELEASES
        labels.setdefault((apart, alert.kind), {})[alert.cohort] = None
    kinds: dict[tuple[str, ...], list[str]] = {}
    for (_, kind), names in labels.items():
        kinds.setdefault(tuple(names), []).append(kind)
    return "; ".join(f"{' and '.join(each)} on {listed(names)}" for names, each in kinds.items())


def _level(alert: Alert) -> int:
    if is_slice(alert.cohort):
        return _SLICE
    return _SUMMARY if alert.cohort in (RECENT, ALL) else _COHORT


def _order(alert: Alert) -> tuple[int, int]:
    return _level(alert), _KINDS.index(alert.kind)


def _tells_of(lead: Alert, alert: Alert) -> bool:
    if lead.kind == RISE and alert.kind != RISE:
        return False  # a rise may be accepted, so it must not speak for a broken budget
    return lead.cohort == alert.cohort or _level(alert) != _COHORT
