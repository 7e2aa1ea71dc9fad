"""The four processes of a run, each built from the config."""

import logging
import traceback
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Literal, get_args

from ...learners.allocator import keep_freed_memory
from ...learners.federated.refusals import check_installed
from ...learners.snapshots.model_sets import LEARNER, REFERENCES, ModelSet
from ...streams.errors import InputError, RunError
from ...streams.installation import naming_missing_packages, require, require_extra
from ...streams.progress import Progress
from ...streams.run.folder import RunFolder
from ...streams.run.run import Run
from ...streams.storage.atomic import naming_a_full_disk, write_atomically
from ..config.sections import Config
from ..run_folder.auditing import audit_settings, model_builder
from ..run_folder.joining import check_still_pinned
from ..run_folder.opening import run_name, run_of
from .threads import limit_threads

Job = Literal["replay", "learner", "references", "monitor"]
_log = logging.getLogger(__name__)


def jobs_of(config: Config) -> list[Job]:
    if config.trainer.topic:
        return ["replay", "monitor"]
    return [job for job in get_args(Job) if job != "references" or config.references.count]


def check_packages(config: Config, job: Job) -> None:
    """Before the run folder is made, and before any other job has begun."""
    if job != "replay" and not (config.learner.river or config.trainer.topic):
        require("torch")
    if job != "replay" and config.learner.pretrained:
        require_extra("text", "transformers", *["peft"] * bool(config.learner.lora))
    if job in ("learner", "references"):
        check_installed(config.recipe)


def do_job(
    job: Job, config: Config, folder: RunFolder, progress: Progress, *, supervised: bool
) -> None:
    """A `supervised` job is stopped if another dies, so it need never give up on one."""
    with _explained(job, folder), naming_a_full_disk(folder.path), folder.claim(job) as lease:
        limit_threads(config, job)
        keep_freed_memory()
        run = replace(run_of(config, folder), lease=lease)
        if job == "replay":
            return _replay(config, run, progress)
        check_still_pinned(config, folder)
        if job == "monitor":
            _monitor(config, run, progress, None if supervised else config.monitor.patience)
        else:
            _learn(config, run, progress, LEARNER if job == "learner" else REFERENCES)


@contextmanager
def _explained(job: Job, folder: RunFolder) -> Iterator[None]:
    try:
        with naming_missing_packages():
            yield
    except (InputError, RunError):
        raise
    except Exception as error:
        trace = folder.path / f"{job}.traceback"
        try:
            write_atomically(trace, traceback.format_exc().encode())
            where = f"The traceback is in {trace}."
        except OSError as second:
            where = f"The traceback could not be written to {trace}: {second.strerror}."
        raise RunError(f"the {job} failed with {type(error).__name__}: {error}. {where}") from error


def _replay(config: Config, run: Run, progress: Progress) -> None:
    from ...streams.datasets import load_dataset
    from ...streams.seeds import derive_seed
    from ...streams.transport.evaluation import READER, read_header
    from ...streams.transport.replay import is_replayed, replay

    with run.connect() as stream:
        if config.data.topic:
            from ...streams.ingest.loop import ingest
            from ...streams.ingest.outbox import check_journal

            check_journal(stream, run.folder.path)
            gated, sections = config.trainer.topic, (config.registry, config.labels)
            return ingest(run, stream, config.data, gated, progress, *sections)
        if (path := config.data.path) and not path.exists() and is_replayed(stream):
            return _log.info("%s is not there, but the log has had all of it already.", path)
        try:
            dataset = load_dataset(config.data, derive_seed(run.folder.key, "data"))
            replay(stream, dataset, config.replay, progress)
        except InputError as error:
            if not is_replayed(stream) or read_header(stream).reader == READER:
                raise
            _log.warning(
                "The run goes on with the records that an earlier release replayed. Either the "
                "data has changed, or this release reads it otherwise: %s",
                error,
            )


def _learn(config: Config, run: Run, progress: Progress, model_set: ModelSet) -> None:
    from ...learners.loop import learn
    from ...learners.snapshots.ledger_copies import restore_ledgers

    if config.dp.enabled and (bucket := run.folder.bucket):
        restore_ledgers(run.folder.path, model_set.name, bucket)
    learn(run, model_set, config.recipe, config.references, progress)


def _monitor(config: Config, run: Run, progress: Progress, patience: float | None) -> None:
    from ...monitor.attack_choice import choose_attacks
    from ...monitor.history.history import History
    from ...monitor.live.loop import watch
    from ...monitor.live.pipeline import watching_pipeline
    from ...monitor.serving.gauges import Gauges
    from ...monitor.serving.server import serving
    from ...monitor.serving.tls import certificate_of
    from ..output.report import LivePage
    from .pipeline_looks import looks_of

    settings, name = config.monitor, run_name(config)
    gauges = Gauges(name)
    page = LivePage(run.folder.path, name)
    # Before any scrape, and any wait for the brokers, during which a firing alert would lapse.
    with closing(History(run.folder.path)) as history:
        if last := history.audit():
            gauges.show(last)
    with (
        serving(gauges, page, settings.host, settings.port, certificate_of(settings)) as url,
        watching_pipeline(run, looks_of(config, run), gauges, settings.stall),
    ):
        _log.info("Gauges at %s/metrics, live report at %s/", url, url)
        if last is None:
            _warn_of_a_lost_history(run)
        attacks = choose_attacks(settings.attacks, config.references, config.data.task)
        rules = audit_settings(config, run, attacks)
        build, outside = model_builder(config, run.folder), config.trainer.topic is not None
        watch(
            *(run, rules, config.references, build, gauges, patience, progress),
            outside=outside,
            waits=not (outside and config.data.stop_at_end),
        )


def _warn_of_a_lost_history(run: Run) -> None:
    if run.lease and run.lease.moved and LEARNER.store(run.folder).numbers():
        _log.warning(
            "This run's monitor had another folder before, which holds its history and baseline. "
            "In %s the audits begin again.",
            run.folder.path,
        )
