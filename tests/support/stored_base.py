"""What the kinds of stored run share. `stored_runs.py` lists them."""

from contextlib import suppress
from dataclasses import asdict

from typer.testing import CliRunner

from privdrift.cli.main import app
from privdrift.cli.processes.jobs import do_job, jobs_of
from privdrift.cli.run_folder.opening import open_run, resolve_config
from privdrift.streams.progress import silent
from support.runs import SMALL, audits

SMALL_MODEL = "learner.model=support.stored_runs:small", "learner.learning_rate=0.02"


def stopping_after(calls):
    seen = []

    def progress(*_):
        seen.append(True)
        if len(seen) >= calls:
            raise KeyboardInterrupt

    return progress


class Stored:
    """The learner is stopped within its second window, and the monitor a snapshot before it."""

    is_a_run = True
    settings = ()
    stops = 3, 2
    """After how many snapshots the learners stop, and the monitor."""

    def __init__(self, folder, request):
        self.folder, self.out, self.request = folder, folder / "run", request

    def moved(self):
        """The keys that say where things are now."""
        return ()

    def open(self, *overrides):
        config = resolve_config(None, self.out, (*overrides, *self.moved()))
        return config, open_run(config, replays=False)

    def replay(self, config, run):
        do_job("replay", config, run, silent, supervised=True)

    def begin(self):
        config, run = self.open(*SMALL, *self.settings)
        self.replay(config, run)
        for job in jobs_of(config)[1:]:
            with suppress(KeyboardInterrupt):
                stop = stopping_after(self.stops[job == "monitor"])
                do_job(job, config, run, stop, supervised=True)

    def restore(self):
        pass

    def resume(self, *overrides):
        config, run = self.open(*overrides)
        for job in jobs_of(config):
            do_job(job, config, run, silent, supervised=True)

    def readings(self):
        return [asdict(reading) for audit in audits(self.out) for reading in audit.readings]


def command(*words):
    done = CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)
    assert done.exit_code == 0, done.output
