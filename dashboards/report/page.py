"""Puts the report together."""

import re
from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING, Any

from ...monitor.readings import Findings

if TYPE_CHECKING:
    from jinja2 import Template

    from ...monitor.explain.result import Explanation
    from .audit import Audit
    from .digest import Digest

REFRESH_SECONDS = 30


def render(
    history: Iterable[Findings],
    *,
    title: str,
    live: bool = False,
    explanation: "Explanation | None" = None,
) -> str:
    """One self-contained page about a run's audits, which come oldest first and are read once.

    A `live` page reloads itself. An `explanation` is of the last audit. Threads may render at the
    same time.

    >>> "No snapshot has been audited yet" in render([], title="fraud")
    True
    """
    from .digest import Digest

    return draw(Digest(history), title=title, live=live, explanation=explanation)


def draw(
    digest: "Digest", *, title: str, live: bool, explanation: "Explanation | None" = None
) -> str:
    parts = _words(digest, digest.last) | _charts(digest, digest.last) if digest.last else {}
    refresh = REFRESH_SECONDS if live else None
    page = _template().render(
        title=title, refresh=refresh, digest=digest, explanation=explanation, **parts
    )
    return re.sub(r"\n\s+", "\n", page)


def _words(digest: "Digest", audit: "Audit") -> dict[str, Any]:
    from . import headline, scope, steps, tables

    roc = audit.findings.details.get("roc")
    return {
        "lead": headline.headline(audit),
        "steps": list(steps.next_steps(digest, audit)),
        "firing": digest.firing,
        "stories": digest.stories,
        "attacker": list(scope.attacker(audit)),
        "untested": list(scope.untested(digest, audit)),
        "gaps": scope.gaps(audit),
        "cohort_rows": tables.cohort_rows(digest, audit),
        "attack_rows": tables.attack_rows(audit, roc["cohort"]) if roc else [],
        "slices": tables.slice_rows(audit),
    }


_ERRORS = {"error on members": "Members", "error on holdouts": "Holdouts"}
_EXPOSURES = {"exposure of planted": "Planted", "exposure of twin": "Twins"}


def _charts(digest: "Digest", audit: "Audit") -> dict[str, Any]:
    from ..kinds import DRIFT_KINDS
    from . import curves, heat_map, stability, time_charts, training

    timeline = digest.timeline
    several = timeline.audits > 1
    return {
        "over_time": several and time_charts.auc_over_time(timeline),
        "verdicts": several and time_charts.verdicts(timeline),
        "heat_map": several and heat_map.heat_map(digest),
        "roc": curves.roc_curves(audit),
        "losses": curves.loss_distributions(audit),
        "scatter": time_charts.accuracy_against_auc(timeline),
        "errors": time_charts.measures_over_time(timeline, _ERRORS, spans=(0, 0)),
        "exposures": time_charts.measures_over_time(timeline, _EXPOSURES, spans=(0, 9)),
        "drift": {kind: time_charts.drift_signal(timeline, kind) for kind in DRIFT_KINDS},
        "stability": stability.stability(digest),
        "epsilon_chart": audit.one("epsilon_spent") and training.epsilon_chart(timeline),
        "clients": training.clients(timeline, audit),
    }


@cache
def _template() -> "Template":
    import jinja2

    from ...monitor.alerts.sentences import subject
    from ...monitor.catalogue import METRICS
    from . import wording

    def finalize(value: Any) -> Any:
        is_text = isinstance(value, str) and not hasattr(value, "__html__")
        return wording.printable(value) if is_text else value

    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."),
        autoescape=True,
        finalize=finalize,
        undefined=jinja2.StrictUndefined,
    )
    pages.filters |= {
        "name": wording.shortened,
        "cohort": wording.cohort_title,
        "subject": lambda label: wording.shortened(subject(label), 100),
        "kind": lambda kind: wording.KINDS.get(kind, kind),
        "auc": "{:.3f}".format,
        "change": "{:+.3f}".format,
        "share": "{:.1%}".format,
        "points": lambda share: f"{100 * share:+.1f} points",
        "tenths": "{:,.1f}".format,
        "plain": "{:g}".format,
        "whole": "{:,.0f}".format,
    }
    pages.globals["bounded"] = {name for name, metric in METRICS.items() if metric.bounds}
    return pages.get_template("page.html")
