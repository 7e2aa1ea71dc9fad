"""Whether a long run levels off in memory, disk, series and the time of an audit.

    python benchmarks/soak.py                                  # 10,000 snapshots, 1,000 cohorts
    python benchmarks/soak.py --snapshots 1500 --cohorts 750
    python benchmarks/soak.py --all-audits                     # without retention.audits

Replay, learner, references and monitor run side by side, as processes. The exit status is 1 unless
the last tenth of every row is within 10% of its second. It reads memory from Linux's /proc.
"""

import argparse
import math
import os
import socket
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import closing, suppress
from pathlib import Path
from statistics import fmean
from urllib.request import ProxyHandler, build_opener

from soak_run import SHARED, Shape, config_of, start

from privdrift.monitor.history.history import History
from privdrift.monitor.pool.fingerprints import REMEMBERED

TOLERANCE = 0.10
AUDIT_KB = 25.0
"""The most that an audit is stated to add to the history: 5 for each of this run's five attacks."""
SAMPLES = 40
"""In each tenth."""
HISTORY, SERVER, RAW_TIME = "disk: history, MB", "memory: server, MB", "audit, ms"
_PARTS = {"snapshots": "disk: snapshots, MB", "log": "disk: log, MB", "history": HISTORY}

Rows = dict[str, dict[int, list[float]]]
"""By measure and then by tenth, the samples."""


def disk(out: Path) -> dict[str, float]:
    sizes = dict.fromkeys([*_PARTS.values(), "disk: the rest, MB"], 0.0)
    for folder, _, files in os.walk(out):
        for path in (Path(folder, name) for name in files):
            top = path.relative_to(out).parts[0].partition(".")[0]
            with suppress(FileNotFoundError):  # retention is at work
                sizes[_PARTS.get(top, "disk: the rest, MB")] += path.stat().st_size / 1e6
    return sizes


def resident(pid: int) -> float:
    """Without mapped files, which hide a leak, and which the kernel may drop at any time."""
    with suppress(OSError):
        pages, mapped = map(int, Path(f"/proc/{pid}/statm").read_text().split()[1:3])
        return (pages - mapped) * os.sysconf("SC_PAGESIZE")
    return 0


def children(pid: int) -> list[int]:
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            if int(stat.read_text().rpartition(") ")[2].split()[1]) == pid:
                found.append(int(stat.parent.name))
    return found


def fetch(port: int, path: str) -> str:
    with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}{path}", timeout=600) as page:
        return page.read().decode()


def soak(shape: Shape, out: Path) -> Rows:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    processes, shared = start(shape, config_of(shape, out, port))
    rows: Rows = defaultdict(lambda: defaultdict(list))
    total, sampled, viewed = shape.cohorts * shape.epochs, -1, -1
    before = dict.fromkeys(SHARED, 0.0)
    while processes["monitor"].is_alive() and not any(p.exitcode for p in processes.values()):
        with shared.get_lock():
            now = dict(zip(SHARED, shared[:], strict=True))
        step = int(now["audits"] * 10 * SAMPLES // total)
        if step == sampled or not 0 < now["audits"] < total:
            time.sleep(0.05)
            continue
        sampled, tenth = step, step // SAMPLES
        found = disk(out)
        # A process that has done its work gives its memory back.
        if now["records"] < (shape.cohorts - 6) * shape.records:
            found |= {f"memory: {j}, MB": resident(p.pid) / 1e6 for j, p in processes.items()}
            found[SERVER] = sum(map(resident, children(processes["monitor"].pid or 0))) / 1e6
        try:
            found["series"] = sum(line[0] != "#" for line in fetch(port, "/metrics").splitlines())
            if tenth > viewed:
                viewed = tenth
                assert "membership leakage report" in fetch(port, "/")
                if tenth:
                    print(progress(rows, tenth), file=sys.stderr, flush=True)
        except OSError as error:
            if shared[0] < total:  # or else the monitor has just ended
                sys.exit(f"the monitor did not answer: {error}")
        spent = {name: now[name] - before[name] for name in SHARED}
        before = now
        for name, value in (found | spent).items():
            rows[name][tenth].append(value)
    for process in processes.values():
        process.join(60 if processes["monitor"].exitcode == 0 else 0)
    if failed := [job for job, process in processes.items() if process.exitcode != 0]:
        sys.exit(f"the run did not finish: {', '.join(failed)}")
    if fault := unaudited(out, total):
        sys.exit(fault)
    return rows


def unaudited(out: Path, total: int) -> str | None:
    """Audits that are skipped or measure nothing would be level too."""
    with closing(History(out)) as history:
        audits = history.audits()
        through, count = (audits.past.through, audits.past.audits) if audits.past else (0, 0)
        for findings in audits:
            count += int(findings.snapshot) > through
            sound = all(reading.value for reading in findings.select("probe_success"))
            if not (sound and findings.select("mia_auc", attack="rmia_offline")):
                return f"audit {findings.snapshot} is incomplete: {findings.warnings}"
    return None if count == total else f"{count:,} of {total:,} snapshots were audited"


def progress(rows: Rows, done: int) -> str:
    """The figures of the tenth that has just ended, so that a run that is cut off leaves them."""
    figures = (f"{name} {values[-1]:.2f}" for name, values in tenths(rows, done).items())
    return f"tenth {done}: {'; '.join(figures)}"


def tenths(rows: Rows, done: int = 10) -> dict[str, list[float]]:
    sums = {name: [sum(rows[name][tenth]) for tenth in range(done)] for name in SHARED}
    table = {
        name: [fmean(samples[tenth]) for tenth in range(done)]
        for name, samples in sorted(rows.items())
        if name not in SHARED
    }
    seconds = sums["audit_seconds"]
    table[RAW_TIME] = [1000 * s / n for s, n in zip(seconds, sums["audits"], strict=True)]
    table["audit, yardsticks"] = [
        s / y for s, y in zip(seconds, sums["yardstick_seconds"], strict=True)
    ]
    return table


def judge(table: dict[str, list[float]], shape: Shape) -> bool:
    """Prints the table. The time in ms is not judged, since it follows the machine's load."""
    print(f"{'tenth':24}" + "".join(f"{n:8}" for n in range(1, 11)) + "  last / second")
    level = True
    for name, values in table.items():
        ratio = values[9] / values[1] if values[1] else math.inf  # nothing was measured
        holds, note = abs(ratio - 1) <= TOLERANCE, ""
        if name == RAW_TIME:
            holds, note = True, "not judged"
        elif name == HISTORY and shape.audits is None:
            each = 1000 * (values[9] - values[1]) / (0.8 * shape.cohorts * shape.epochs)
            holds, note = each <= AUDIT_KB, f"{each:.1f} kB an audit, stated {AUDIT_KB:g} at most"
        cells = "".join(f"{value:8.{2 if value < 100 else 0}f}" for value in values)
        print(f"{name:24}{cells}  {ratio:5.3f} {note}{'' if holds else ' NOT LEVEL'}")
        level &= holds
    return level


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--snapshots", type=int, default=10_000)
    parser.add_argument("--cohorts", type=int, default=1000)
    parser.add_argument("--all-audits", action="store_true")
    parser.add_argument("--out", type=Path, help="a new folder, in which the run is left")
    asked = parser.parse_args()
    if asked.snapshots % asked.cohorts or asked.cohorts < 100 or asked.snapshots < 640:
        parser.error("it takes 100 cohorts or more, and a multiple of them over 640 as snapshots")
    # The fingerprints and the kept audits must reach their limits within the first tenth.
    records = math.ceil(REMEMBERED / (asked.cohorts // 10))
    audits = None if asked.all_audits else asked.snapshots // 20
    # So must the older cohorts' own tests, which end once the pool has about 10 units of each.
    # Until then an audit costs up to a quarter more, which would hide as much growth.
    pool = 10 * (asked.cohorts // 10)
    shape = Shape(asked.cohorts, asked.snapshots // asked.cohorts, records, audits, pool)
    print(shape)
    with tempfile.TemporaryDirectory() as scratch:
        level = judge(tenths(soak(shape, asked.out or Path(scratch, "run"))), shape)
    print(f"{sum(os.times()[:4]) / 60:.1f} core-minutes")
    sys.exit(0 if level else 1)


if __name__ == "__main__":
    main()
