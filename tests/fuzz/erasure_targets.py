"""What `erase` reads of a monitor's files. A changed pool must lose the same rows or be refused."""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
from fuzz.mutations import worn
from fuzz.stored_targets import stored
from fuzz.target import Target

from privdrift.monitor.erasure import erase_from_exposed, erase_from_history, erase_from_outputs
from privdrift.monitor.history.history import History
from privdrift.monitor.pool.pool import Pool
from privdrift.monitor.readings import Findings
from privdrift.monitor.score_file.writer import write_exposed, write_outputs
from privdrift.streams import Batch, RunError
from privdrift.streams.erasure.owners import WantedUnits
from privdrift.streams.holdout import Holdout, HoldoutSettings
from privdrift.streams.tasks.classification import Classification

NUMBERS = np.arange(12)
IDS, COHORT = np.array([f"={n}" if n % 2 else f"v{n}" for n in NUMBERS]), np.full(12, "A")
VALUES = np.stack([NUMBERS, -NUMBERS], axis=1) / 7


def write_history(folder):
    records = Batch(VALUES, NUMBERS % 2, id=IDS, group=NUMBERS // 2)
    pool = Pool(100, Classification("ab")).admit(
        records, Holdout(b"key", HoldoutSettings(share=0.5)).roles(records)
    )
    with closing(History(folder)) as history:
        history.commit(Findings("1"), {}, pool, None)


def erase_history(folder):
    counts = erase_from_history(path := folder / "history.sqlite", WantedUnits(["1", "4"], "group"))
    with closing(sqlite3.connect(path)) as db:
        return counts, db.execute("SELECT serial FROM pool").fetchall()


def export(file, write, erase):
    with tempfile.TemporaryDirectory() as folder:
        write(path := Path(folder, file))
        return Target(path.read_bytes(), erase, file, refusals=(RunError,))


def outputs(path):
    sides = {"member": NUMBERS % 2, "labels": np.array(["no", "yes"])[NUMBERS % 2]}
    logits = {"logit_no": VALUES[:, 0], "logit_yes": VALUES[:, 1]}
    write_outputs(path, ids=IDS, cohort=COHORT, outputs=logits, snapshot="1", **sides)


TARGETS = {
    "erased-pool": stored("history.sqlite", write_history, erase_history, worn),
    "erased-outputs": export(
        "1.parquet",
        outputs,
        lambda path: erase_from_outputs(path, WantedUnits(["v2"], "id"), {"=3"}),
    ),
    "erased-exposed": export(
        "exposed.csv",
        lambda path: write_exposed(path, ids=IDS, cohort=COHORT, scores=VALUES[:, 0], count=9),
        lambda path: erase_from_exposed(path, {"v4"}, {*IDS[5:]}),
    ),
}
