"""Attacks whose result is known, and the commands that they are tried with."""

import json
import tarfile

import numpy as np
from typer.testing import CliRunner

from privdrift.attacks import Attack
from privdrift.cli.main import app
from support.runs import ROOT
from support.streams import dataset_of, numbered

HARMLESS = "data.limit=3000", "learner.model=river.softmax", "learner.epochs=1", "window.size=3000"
"""Three snapshots that pass, each with a cohort of its own."""
ORACLE, BROKEN = "support.reaudits:oracle", "support.reaudits:broken"


def _fail(_):
    raise ZeroDivisionError("a slip")


def _shifted(evidence, shift):
    return np.random.default_rng(0).normal(size=len(evidence.member)) + shift * evidence.member


oracle = Attack(lambda evidence: _shifted(evidence, 3), fitted=True)
"""It cheats, and so stands for an attack that is far better than ours."""
on_the_line = Attack(lambda evidence: _shifted(evidence, 0.358), fitted=True)
"""Its true AUC is 0.6."""
just_over = Attack(lambda evidence: _shifted(evidence, 0.52), fitted=True)
"""Its true AUC is 0.643."""
late = Attack(lambda e: _shifted(e, 3 * (e.cohort == "C")), fitted=True)
"""It finds only the members of the third cohort."""
first_only = Attack(lambda e: _shifted(e, 5 * (set(e.cohort) == {"A"})), fitted=True)
"""It beats `oracle` on the first snapshot, and finds nothing in later ones."""
broken = Attack(_fail)


def many_cohorts(settings, seed):
    return dataset_of(*(numbered(400 * n, 400 * (n + 1), f"c{n}") for n in range(11)))


def command(*words):
    return CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)


def said(result):
    return " ".join(result.output.split())


def reaudit(out, *words):
    """The exit status, and each snapshot's line."""
    result = command("reaudit", out, "--json", *words)
    lines = map(json.loads, result.stdout.splitlines())
    return result.exit_code, {int(line["snapshot"]): line for line in lines}


def results(lines):
    return [line["result"] for line in lines.values()]


def checks(out, *snapshots):
    return [command("check", out, snapshot).exit_code for snapshot in snapshots]


def of_the_first_release(kind, folder):
    with tarfile.open(ROOT / f"tests/compatibility/release-0.1/{kind}.tar.xz") as packed:
        packed.extractall(folder, filter="data")
    return folder / "run"


def aucs(readings, attack):
    return {
        (r["metric"], *r["labels"].values()): r["value"]
        for r in readings
        if r["metric"] in ("mia_auc", "mia_release_auc") and r["labels"]["attack"] == attack
    }
