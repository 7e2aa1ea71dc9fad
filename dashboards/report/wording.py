"""Numbers and names as the page prints them."""

import re
from collections.abc import Sequence

from ...monitor.leakage.labels import cohort_name
from ...monitor.readings import ALL, OLDER, RECENT

_LONGEST_NAME = 80
_LONGEST_TEXT = 2000
_LONG_WORD = re.compile(r"\S{120,}")
# Controls, direction overrides that would reorder what follows, and what UTF-8 cannot hold.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")

KINDS = {
    "mia_budget": "AUC over budget",
    "mia_exposure": "Members exposed",
    "mia_rise": "Rise over the baseline",
    "attribute_leak": "Attribute given away",
    "dp_violation": "DP promise refuted",
    "dp_budget": "DP budget spent",
    "stability_drop": "Drop in stability",
    "concept_drift": "Concept drift",
    "label_drift": "Label drift",
    "data_drift": "Data drift",
}


def printable(text: str) -> str:
    r"""Text of bounded length, with whatever cannot be seen spelled out.

    >>> printable("a\u202eb")
    'a\\u202eb'
    """
    shown = shortened(_LONG_WORD.sub(lambda word: shortened(word[0]), text), _LONGEST_TEXT)
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), shown)


def shortened(text: str, most: int = _LONGEST_NAME) -> str:
    """Cut the middle: long names tend to differ at the end."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def cohort_title(label: str) -> str:
    titles = {ALL: "All cohorts", RECENT: "Latest window", OLDER: "Older cohorts"}
    return titles.get(label) or shortened(cohort_name(label))


def per_hundred(share: float) -> str:
    """Whole where that loses little, and never rounded to none or to all.

    >>> [per_hundred(share) for share in (0, 0.0004, 0.057, 0.184, 0.99551, 0.9999999, 1)]
    ['0', '0.04', '5.7', '18', '99.6', '99.99999', '100']
    """
    count = 100 * share
    if count >= 99.5:
        return f"{100 - float(f'{100 - count:.1g}'):.12g}"
    return f"{float(f'{count:.2g}'):g}"


def listed(names: Sequence[str], most: int = 3) -> str:
    """
    >>> listed(["a", "b"]), listed(list("abcde"))
    ('a and b', 'a, b, c and 2 more')
    """
    shown = [*names[:most], *([f"{len(names) - most:,} more"] if len(names) > most else [])]
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))
