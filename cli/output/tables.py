"""Tables, their cells and sentences on standard output."""

from collections.abc import Sequence

from rich import box
from rich.table import Table
from rich.text import Text

from ...monitor.readings import Reading
from .terminal import printable, results


def print_table(title: str, columns: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    used = [index for index in range(len(columns)) if any(row[index] for row in rows)]
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for index in used:
        table.add_column(columns[index], overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(row[index])) for index in used))
    say(title, "bold")
    results.print(table)
    results.print()


def say(sentence: str, style: str = "") -> None:
    # In a pipe a sentence stays one line, so that it can be searched for.
    results.print(Text(printable(sentence), style), soft_wrap=not results.is_terminal)


def auc_cell(reading: Reading | None) -> str:
    if reading is None:
        return "-"
    bounds = "" if reading.low is None else f" [{reading.low:.3f}, {reading.high:.3f}]"
    return f"{reading.value:.3f}{bounds}"


def share_cell(reading: Reading | None) -> str:
    return f"{reading.value:.1%}" if reading else "-"
