"""Whole runs: their jobs one after another in this process, or the command as a user types it."""

import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from privdrift.cli.processes.jobs import do_job, jobs_of
from privdrift.cli.run_folder.opening import open_run, resolve_config
from privdrift.monitor.history.history import History
from privdrift.streams.progress import silent

ROOT = Path(__file__).parents[2]
SMALL = (
    "seed=1",
    "data.name=support.streams:three_cohorts",
    "holdout.share=0.3",
    "learner.model=mlp",
    "learner.epochs=2",
    "learner.device=cpu",
    "monitor.device=cpu",
    "monitor.port=0",
)


def run_jobs(out, *overrides, jobs=None, progress=silent, supervised=True, file=None):
    config = resolve_config(file, out, (*SMALL, *overrides))
    folder = open_run(config, replays=False)
    for job in jobs or jobs_of(config):
        do_job(job, config, folder, progress, supervised=supervised)
    return config, folder


def audits(out):
    with closing(History(out)) as history:
        return list(history.audits())


def numbers(out):
    """Every reading of a run, without those that depend on the clock."""
    return [
        (r.snapshot, r.metric, r.labels, r.value, r.low, r.high)
        for findings in audits(out)
        for r in findings.readings
        if r.metric != "probe_duration_seconds"
    ]


def sets(*overrides):
    return [word for override in overrides for word in ("--set", override)]


def start(*arguments, **options):
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests"), "COLUMNS": "120"}
    command = [sys.executable, "-m", "privdrift.cli", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, env=environment, text=True, **pipes, **options)


def finish(process):
    try:
        stdout, stderr = process.communicate(timeout=400)
    finally:
        process.kill()
    assert "Traceback" not in stderr, stderr
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def privdrift(*arguments, **options):
    return finish(start(*arguments, **options))
