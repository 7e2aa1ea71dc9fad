"""Users' text in a CSV file, where a spreadsheet would run a cell that starts like a formula.

Such a cell is written with a leading apostrophe, which the reader takes off again.
"""

import re

import pyarrow as pa

from .kernels import pc

_FORMULA = "[' \t\r\n]*[-=+@＝＋－＠]"


def defuse(text: str) -> str:
    """
    >>> defuse("=1+1"), defuse("1+1")
    ("'=1+1", '1+1')
    """
    return "'" + text.lstrip() if re.match(_FORMULA, text.lstrip()) else text


def restore(cells: pa.Array) -> pa.Array:
    if not pc.any(pc.starts_with(cells, "'")).as_py():
        return cells
    return pc.utf8_trim_whitespace(pc.replace_substring_regex(cells, f"^'({_FORMULA})", r"\1"))
