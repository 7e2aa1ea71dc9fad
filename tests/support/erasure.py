"""The command `erase`, a table of people to use it on, and ways to see what is left."""

import csv
from contextlib import closing

import numpy as np
from typer.testing import CliRunner

from privdrift.cli.main import app
from privdrift.monitor.history.history import History
from privdrift.streams import Schema

PEOPLE = 300
NAMES = [f'={n}-Zoë, "Q"' if n % 2 else f"person-{n}-x" for n in range(PEOPLE)]


def erase(out, *units):
    result = CliRunner().invoke(app, ["erase", str(out), "--", *map(str, units)])
    if result.exception:
        raise result.exception
    return " ".join(result.output.split())


def holding(out, needle):
    return {file.name for file in out.rglob("*") if file.is_file() and needle in file.read_bytes()}


def amount(person, visit):
    return np.float32(1000 + person + 0.123 + visit / 4)


def visits(tmp_path, *overrides):
    """Three visits a person, and for each of the first 40 people a row that cannot be used."""
    random, path = np.random.default_rng(0), tmp_path / "visits.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["visit", "person", "amount", "age", "outcome"])
        for visit in range(3):
            for n, name in enumerate(NAMES):
                age, outcome = random.uniform(20, 80), random.choice(["well", "ill"])
                table.writerow([f"v{n}v{visit}v", name, amount(n, visit), age, outcome])
        table.writerows([f"bad{n}v", NAMES[n], "much", 50, "ill"] for n in range(40))
    columns = "data.label=outcome", "data.id=visit", "data.group=person"
    return "data.name=file", f"data.path={path}", *columns, "window.size=300", *overrides


def pool_of(out, width):
    with closing(History(out)) as history:
        return history.resume(4000, Schema(("a", "b"), (width,)))[1].rows
