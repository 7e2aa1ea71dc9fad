"""Names of columns and values, however they were typed."""

import re
import unicodedata

# A hyphen beside a digit may be a sign, so only one between letters is dropped.
_JOINERS = re.compile(r"[\s_\u200b\ufeff]+|(?<=[^\W\d_])-(?=[^\W\d_])")


def fold(name: str) -> str:
    """What is left of a name without its letter case, its spacing and its joiners.

    >>> fold(" Ref Loss") == fold("ref_loss"), fold("Non-Member"), fold("-1")
    (True, 'nonmember', '-1')
    """
    return _JOINERS.sub("", unicodedata.normalize("NFKC", name).casefold())


def tidy(text: str) -> str:
    """Text without stray spaces, and with accents in their composed form."""
    return unicodedata.normalize("NFC", text.strip())
