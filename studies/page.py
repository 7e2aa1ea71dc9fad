"""A study's output: the tidy results, its charts as files, and one page that holds them all."""

import base64
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..dashboards import report as run_report
from ..dashboards.report.wording import listed, printable
from ..streams.batch import Array
from ..streams.storage.atomic import write_atomically
from ..streams.tables.writer import write_table
from .cells import Cell
from .markdown import markdown
from .results import Results, read_results, tidy
from .sections import Report, Section
from .study import load_study

PAGE = "report.html"


def write_report(path: Path) -> Results:
    """From the folder alone, so also while a study runs, and without torch or the data."""
    results = read_results(path)
    report = load_study(results.plan.study).report(results)
    for name, rows in {"results": tidy(results), **report.tables}.items():
        file = path / f"{name}.csv"
        if rows:
            write_table(file, {key: _column([row[key] for row in rows]) for key in rows[0]})
        else:
            file.unlink(missing_ok=True)
    charts = {f"{n}.png": png for section in report.sections for n, png in section.charts.items()}
    (path / "charts").mkdir(exist_ok=True)
    for name, png in charts.items():
        write_atomically(path / "charts" / name, png)
    for file in (path / "charts").glob("*.png"):
        if file.name not in charts:  # its steps were deleted
            file.unlink(missing_ok=True)
    done = sum(trial.complete for trial in results.trials)
    state = f"Preset {results.plan.preset}. Complete: {done} of {len(results.trials)} cells."
    tables = {section.title: section.rows for section in report.sections}
    summary = markdown(report.title, f"{state} {report.lead}", tables)
    write_atomically(path / "summary.md", summary.encode())
    write_atomically(path / PAGE, _render(report, results).encode())
    return results


def _column(values: list[Any]) -> Array:
    blank = "" if any(isinstance(value, str) for value in values) else None
    return np.array([blank if value is None else value for value in values], object)


def _render(report: Report, results: Results) -> str:
    import jinja2

    pages = jinja2.Environment(
        loader=jinja2.ChoiceLoader(
            [jinja2.PackageLoader(name, ".") for name in (str(__package__), run_report.__name__)]
        ),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    pages.filters |= {"text": printable, "base64": lambda png: base64.b64encode(png).decode()}
    page = pages.get_template("study.html").render(
        report=report,
        plan=results.plan,
        seeds=sorted({len(results.plan.seeds_of(cell)) for cell in results.plan.cells}),
        complete=sum(trial.complete for trial in results.trials),
        total=len(results.trials),
        missing=_missing(results),
        sections=[*report.sections, *_caveats(results), _settings(results.plan.cells)],
    )
    return re.sub(r"\n\s+", "\n", page)


def _missing(results: Results) -> dict[str, str]:
    """The unfinished cells, by their state."""
    names = defaultdict(list)
    for trial in results.trials:
        if not trial.complete:
            begun = "Begun, or shares its first steps" if trial.steps else "Not run"
            state = f"Failed ({trial.failure})" if trial.failure else begun
            seed = f" (seed {trial.seed})" if len(results.plan.seeds_of(trial.cell)) > 1 else ""
            names[state].append(trial.cell.name + seed)
    return {state: listed(cells, 48) for state, cells in names.items()}


def _caveats(results: Results) -> list[Section]:
    counts, examples = Counter[str](), {}
    for findings in (step for trial in results.trials for step in trial.steps):
        gaps = [f"No {gap.metric}: {gap.reason}" for gap in findings.gaps]
        # Sentences that differ only in their numbers make one line.
        kinds = {re.sub(r"\d[\d,.]*", "", each): each for each in (*findings.warnings, *gaps)}
        counts.update(list(kinds))
        examples = kinds | examples
    rows = [{"Example": examples[kind], "Steps": f"{count:,}"} for kind, count in counts.items()]
    text = "What could not be measured has no row in the results."
    return [Section("caveats", "Warnings and missing readings", text, rows=rows)] if rows else []


def _settings(cells: Sequence[Cell]) -> Section:
    values: dict[str, Counter[str]] = defaultdict(Counter)
    changed = {key for cell in cells for key in cell.setup.fixed(defaults=False)}
    for setup in (cell.setup for cell in cells):
        unused = tuple(f"{n}." for n in ("federation", "dp") if not getattr(setup, n).enabled)
        norm = {"learner.norm": "group"} if setup.dp.enabled else {}
        for key, value in (setup.fixed() | norm).items():
            notable = value and key.startswith(("learner.", "federation.", "dp."))
            if (notable or key in changed) and not key.startswith(unused):
                values[key][_shown(key, value)] += 1
    rows = [
        {
            "Key": key,
            "Value": "; ".join(
                value if count == len(cells) else f"{value} in {count} cell{'s' * (count > 1)}"
                for value, count in counts.items()
            ),
        }
        for key, counts in values.items()
    ]
    start = {None: "random weights, not ImageNet's", "imagenet": "ImageNet's weights"}
    starts = {start.get(cell.setup.learner.weights, "a file of weights") for cell in cells}
    text = f"Training starts from {' or '.join(sorted(starts))}. Other keys have their defaults."
    return Section("settings", "Settings", text, rows=rows)


def _shown(key: str, value: Any) -> str:
    if value is None:
        return "none"
    if key == "learner.weights":
        return Path(value).name  # the page may be passed on
    return str(value).lower() if isinstance(value, bool) else str(value)
