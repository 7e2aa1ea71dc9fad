"""Studies through their command, and a toy one that needs no torch.

A toy step's snapshot is its parent's with its own name added, and its reading is that snapshot's
CRC, so a step that went on from the wrong checkpoint shows. `TOY_NOTES` names a folder in which a
step notes that it began, and where a file named for the step makes it raise, die or hang.
"""

import csv
import os
import signal
import time
import zlib
from pathlib import Path

import numpy as np

from privdrift.cli.commands import study as command
from privdrift.monitor.readings import Findings
from privdrift.streams import Batch, Dataset, Schema
from privdrift.studies import STUDIES
from privdrift.studies.sections import Report
from privdrift.studies.study import Draft, Study
from privdrift.studies.timing import Seconds

CELLS = ("abc", "abd", "xy")


def run(*arguments):
    command.app([str(each) for each in arguments], standalone_mode=False)


def rows(file, **wanted):
    with file.open(newline="", encoding="utf-8") as lines:
        return [row for row in csv.DictReader(lines) if wanted.items() <= row.items()]


def toy_data(settings, seed):
    """Its records are the bytes of the file, if one is named."""
    content = settings.path.read_bytes() if settings.path else b"toy"
    batch = Batch(np.array([[byte] for byte in content]), np.zeros(len(content), int))
    return Dataset(Schema(("only",), (1,)), lambda: [batch], lambda: [batch])


def toy_grid():
    for name in CELLS:
        steps = tuple(name[: count + 1] for count in range(len(name)))
        table = {"data": {"name": f"{__name__}:toy_data"}}
        table |= {"dp": {"noise": 1}} if name == "xy" else {}
        yield Draft(f"toy/{name}", {"label": f"={name}"}, steps, table)


def toy_train(step, records, parts, progress):
    notes, name = Path(os.environ["TOY_NOTES"]), step.cell.steps[step.number - 1]
    with (notes / "begun").open("a") as begun:
        begun.write(f"{step.seed}{name} {os.getpid()}\n")
    fate = (notes / name).read_text() if (notes / name).exists() else ""
    if fate == "raise":
        raise ValueError("<b>planted</b>")
    if fate == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    if fate == "hang":
        time.sleep(300)
    progress(1)
    trail = (parts["trail"] if parts else str(step.seed).encode()) + f" {name}".encode()
    findings = Findings(str(step.number))
    findings.add("probe_value", {"name": "crc"}, zlib.crc32(trail))
    return findings, {"trail": trail}


def toy_refusal(key):
    return None


def toy_estimate(cell):
    return Seconds(elapsed=600, processor=1200)


def toy_report(results):
    return Report("Toy", "", [])


TOY = Study({"cpu": toy_grid}, toy_refusal, toy_train, toy_estimate, toy_report)


def register_toy():
    """Returns what undoes it."""
    STUDIES["toy"] = f"{__name__}:TOY"
    command.app.command("toy")(command.study)
    return lambda: (STUDIES.pop("toy"), command.app.registered_commands.pop())
