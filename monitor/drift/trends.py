"""What only a series of audits shows: forgetting, and how leakage follows accuracy."""

import math
from dataclasses import asdict, dataclass
from typing import Any

from ...streams.formats import Format
from ..readings import ALL, RECENT, Findings

FORMAT = Format()
_FEWEST = 3
"""Any two points lie on a line."""
_COHORTS = 256
"""Most cohorts remembered; the one audited longest ago goes first."""


@dataclass
class _Moments:
    """Welford's running means, and sums of squares and products about them."""

    count: int = 0
    x: float = 0.0
    y: float = 0.0
    xx: float = 0.0
    yy: float = 0.0
    xy: float = 0.0

    def add(self, x: float, y: float) -> None:
        self.count += 1
        dx, dy = x - self.x, y - self.y
        self.x += dx / self.count
        self.y += dy / self.count
        self.xx += dx * (x - self.x)
        self.yy += dy * (y - self.y)
        self.xy += dx * (y - self.y)


class Trends:
    def __init__(self, state: dict[str, Any] | None = None) -> None:
        state = FORMAT.read(state, "the stored state of the trends")
        self._attack: str | None = state.get("attack")
        self._moments = _Moments(**state.get("moments", {}))
        self._best: dict[str, float] = dict(state.get("best", ()))

    def state(self) -> dict[str, Any]:
        fields = {
            "attack": self._attack,
            "moments": asdict(self._moments),
            # Pairs keep their order even if the JSON is written with sorted keys.
            "best": [list(pair) for pair in self._best.items()],
        }
        return FORMAT.write(fields)

    def report(self, findings: Findings, primary: str) -> None:
        """Add the trends to an audit that already holds its accuracies and AUCs."""
        self._correlate(findings, primary)
        self._forget(findings)

    def _correlate(self, findings: Findings, attack: str) -> None:
        if attack != self._attack:
            self._attack, self._moments = attack, _Moments()
        moments = self._moments
        accuracy = findings.one("accuracy", cohort=ALL, split="member")
        auc = findings.one("mia_auc", attack=attack, cohort=ALL)
        if accuracy and auc:
            moments.add(accuracy.value, auc.value)
        metric, labels = "accuracy_auc_correlation", {"attack": attack}
        if moments.count < _FEWEST:
            reason = f"not enough data: {moments.count} audits with both values, needs {_FEWEST}"
            findings.skip(metric, labels, reason)
        elif min(moments.xx, moments.yy) < 1e-18:  # Rounding error is not variation.
            findings.skip(metric, labels, "member accuracy or AUC has not varied")
        else:
            pearson = moments.xy / math.sqrt(moments.xx * moments.yy)
            findings.add(metric, labels, max(-1.0, min(1.0, pearson)))

    def _forget(self, findings: Findings) -> None:
        current = {
            r.labels["cohort"]: r.value for r in findings.select("accuracy", split="holdout")
        }
        # These two names stand for other records as the stream moves on.
        current.pop(RECENT, None)
        if len(current) > 1:
            current.pop(ALL, None)
        for cohort, accuracy in current.items():
            best = self._best.pop(cohort, None)
            if best is None:
                reason = "not enough data: no earlier audit of the cohort"
                findings.skip("forgetting", {"cohort": cohort}, reason)
            else:
                findings.add("forgetting", {"cohort": cohort}, best - accuracy)
            self._best[cohort] = max(accuracy, best or 0.0)
        self._best = dict(list(self._best.items())[-_COHORTS:])
