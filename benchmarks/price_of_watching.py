"""A whole run's CPU time over that of its replay and learner, and what it finds. Linux only.

    python benchmarks/price_of_watching.py examples/cifar20_light.toml --set data.path=FOLDER

Every process counts from its start, and the whole is the kernel's total for `privdrift run`, so
both times come from one run.
"""

import argparse
import os
import resource
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from peak_memory import job_of

from privdrift.monitor.history.history import History
from privdrift.monitor.readings import RECENT

ALONE = ("replay", "learner")


def seconds_of(pid: str) -> float:
    fields = Path("/proc", pid, "stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def run(arguments: list[str]) -> tuple[dict[str, float], float]:
    """The CPU seconds of each job, and of everything."""
    command = [sys.executable, "-m", "privdrift.cli", "run", *arguments]
    process, jobs = subprocess.Popen(command, stdout=subprocess.DEVNULL), {}
    own, known = str(process.pid), {}
    while process.poll() is None:
        with suppress(OSError):
            for pid in Path(f"/proc/{own}/task/{own}/children").read_text().split():
                # A job lets go of its lock before its process ends.
                if (job := known.get(pid) or job_of(pid)) not in ("", "run"):
                    known[pid] = job
                    jobs[job] = seconds_of(pid)
        time.sleep(0.2)
    if process.returncode:
        sys.exit(process.returncode)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return jobs, usage.ru_utime + usage.ru_stime


def show_power(out: Path) -> None:
    with closing(History(out)) as history:
        audits = list(history.audits())
    print(f"{len(audits)} audits. On the newest records, at the end of each window:")
    for audit in (audit for audit in audits if audit.details["end_of_window"]):
        for auc in audit.select("mia_auc", cohort=RECENT):
            found = audit.one("mia_tpr", **auc.labels, fpr="0.01")
            rate = f"{found.value:.1%} at 1% FPR" if found else ""
            print(f"  {audit.details['cohort']} {auc.labels['attack']:16} {auc.value:.3f} {rate}")
    alerted = (audit.snapshot for audit in audits if audit.verdict.status == "over budget")
    print(f"First over budget at snapshot {next(alerted, None)}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config")
    parser.add_argument("--set", action="append", default=[], help="as in privdrift run")
    options = parser.parse_args()
    keys = [f"--set={each}" for each in (*options.set, "monitor.port=0")]
    with TemporaryDirectory() as scratch:
        out = Path(scratch, "run")
        jobs, whole = run([options.config, *keys, "--out", str(out)])
        show_power(out)
    print(", ".join(f"{job} {seconds:.1f} s" for job, seconds in jobs.items()))
    print(f"All, {whole:.1f} s, over replay and learner: {whole / sum(map(jobs.get, ALONE)):.3f}")
    print(f"Over the learner alone: {whole / jobs['learner']:.3f}")


if __name__ == "__main__":
    main()
