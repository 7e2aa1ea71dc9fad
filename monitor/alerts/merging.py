"""Which cohorts must each be bounded under the budget, and which are judged with a neighbour."""

from ..leakage.comparisons import Comparisons
from ..readings import ALL, RECENT

TINY = 100
"""Units a side under which the last window, or a cohort that has just begun, cannot stand alone."""

Group = tuple[str, ...]
"""The labels of cohorts whose mean AUC is bounded."""


def groups_of(comparisons: Comparisons, resolution: int | None) -> list[Group]:
    def side(*labels: str) -> int:
        counts = [comparisons.counts[label] for label in labels]
        return min(sum(each.members for each in counts), sum(each.holdouts for each in counts))

    groups: list[Group] = []
    for label in comparisons.cohorts:
        if groups and side(*groups[-1]) < (resolution or 0):
            groups[-1] += (label,)
        else:
            groups.append((label,))
    least = max(resolution or 0, TINY if RECENT in comparisons.rows else 0)
    if len(groups) > 1 and side(*groups[-1]) < least:
        groups[-2:] = [groups[-2] + groups[-1]]
    whole = [ALL, *[RECENT] * (RECENT in comparisons.rows and side(RECENT) >= least)]
    return groups + [(label,) for label in whole if label not in comparisons.aliases]
