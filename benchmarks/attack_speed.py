"""What the attacks and `privdrift audit` cost, and how that grows with the number of rows."""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from privdrift.attacks import Evidence
from privdrift.attacks.scores import ATTACKS
from privdrift.monitor.alerts import AlertSettings
from privdrift.monitor.score_file.audit import audit_score_file
from privdrift.monitor.score_file.reader import read_score_file

CLASSES = 20


def seconds(work: Callable[[], object], clock: Callable[[], float] = time.process_time) -> float:
    """The least of three runs; processor time, unless the work is in another process."""
    times = []
    for _ in range(3):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def evidence(rows: int) -> Evidence:
    rng = np.random.default_rng(0)
    return Evidence(
        rng.normal(size=(rows, CLASSES)).astype(np.float32),
        rng.integers(CLASSES, size=rows),
        prior=rng.normal(size=rows),
        offline=rng.normal(size=(1, rows)),
        online=rng.normal(size=(4, rows)),
        online_trained=np.arange(4)[:, None] % 2 == np.arange(rows) % 2,
        member=rng.random(rows) < 0.5,
        unit=np.arange(rows).astype(str).astype(object),
    )


def attacks(rows: int) -> None:
    small, large = evidence(rows), evidence(10 * rows)
    print(f"{'attack':<20} ms for {rows:,} x {CLASSES}   ten times the rows")
    for name, attack in ATTACKS.items():
        few, many = (seconds(partial(attack.score, each)) for each in (small, large))
        print(f"{name:<20} {1000 * few:>12.1f} {many / few:>18.1f}x")


def write_losses(path: Path, rows: int) -> Path:
    rng = np.random.default_rng(0)
    table = np.c_[np.arange(rows) % 2, rng.exponential(size=(rows, 2))]
    np.savetxt(path, table, fmt="%.9g", delimiter=",", header="member,loss,ref_loss", comments="")
    return path


def audit(path: Path) -> None:
    list(audit_score_file(read_score_file(path), AlertSettings()))


def files(rows: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        tiny, small, large = (
            write_losses(Path(folder, f"{size}.csv"), size) for size in (2000, rows, 10 * rows)
        )
        few, many = (seconds(partial(audit, path)) for path in (small, large))
        print(f"Audit of a CSV file, {rows:,} rows: {few:.2f} s; ten times that {many / few:.1f}x")
        run = partial(subprocess.run, check=True, capture_output=True)
        command, floor = (
            seconds(partial(run, [sys.executable, *arguments]), time.perf_counter)
            for arguments in (["-m", "privdrift.cli", "audit", tiny], ["-c", "import numpy"])
        )
        print(
            f"privdrift audit, 2,000 rows: {command:.2f} s, {command / floor:.1f}x `import numpy`"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000, help="the smaller size of a file")
    size = parser.parse_args().rows
    attacks(size // 10)
    files(size)
