"""Results as the HTML that a notebook shows. Users' text stays text."""

from collections.abc import Sequence
from html import escape


def paragraph(text: str, lead: str = "") -> str:
    return f"<p><b>{escape(lead)}</b> {escape(text)}</p>"


def table(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    # A notebook would read the text between two dollar signs as a formula.
    opening = '<table class="tex2jax_ignore mathjax_ignore">'
    return opening + line("th", titles) + "".join(line("td", row) for row in rows) + "</table>"


def interval(value: float, low: float | None, high: float | None, form: str = ".3f") -> str:
    """
    >>> interval(0.5, 0.4, 0.6, ".0%"), interval(0.5, None, None)
    ('50% (40% to 60%)', '0.500')
    """
    bounds = "" if low is None or high is None else f" ({low:{form}} to {high:{form}})"
    return f"{value:{form}}{bounds}"
