"""Puts the report together."""

from collections import deque
from collections.abc import Iterable

from ...monitor.readings import Findings


def render(history: Iterable[Findings], *, title: str, live: bool = False) -> str:
    """One self-contained page about a run's audits, which come oldest first and are read once."""
    import jinja2

    pages = jinja2.Environment(loader=jinja2.PackageLoader(__name__, "."), autoescape=True)
    last = next(iter(deque(history, maxlen=1)), None)
    return pages.get_template("page.html").render(title=title, live=live, last=last)
