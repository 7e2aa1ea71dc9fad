"""What it takes to audit a run's snapshots, from its config."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

from ...learners.factory import build_model
from ...learners.interfaces import LoadableModel
from ...streams.dataset import Schema
from ...streams.installation import require
from ...streams.run.folder import RunFolder
from ...streams.run.run import Run
from ..config.sections import Config
from .opening import run_of

if TYPE_CHECKING:
    from ...monitor.attack_choice import AttackChoice
    from ...monitor.audit_settings import AuditSettings
    from ...monitor.history.history import History
    from ...monitor.reaudit.past_snapshots import PastSnapshots


def audit_settings(config: Config, run: Run, attack_choice: "AttackChoice") -> "AuditSettings":
    from ...monitor.audit_settings import AuditSettings

    return AuditSettings(
        monitor=config.monitor,
        alerts=config.alerts,
        drift=config.drift,
        attack_choice=attack_choice,
        holdout=run.holdout,
        folder=run.folder.path,
        probes=config.probes,
        dp=config.dp,
        federation=config.federation,
        retention=config.retention,
        canaries=config.learner.canaries,
    )


def model_builder(config: Config, folder: RunFolder) -> Callable[[Schema], LoadableModel]:
    if config.trainer.topic is not None:
        from ...learners.external.published_model import PublishedModel

        return partial(PublishedModel, config.trainer)
    device, key = config.monitor.device, folder.signing_key
    return partial(build_model, config.recipe, device=device, signing_key=key)


@contextmanager
def past_snapshots(
    config: Config, folder: RunFolder, history: "History", attack_choice: "AttackChoice"
) -> Iterator["PastSnapshots"]:
    from ...monitor.reaudit.past_snapshots import PastSnapshots

    if not (config.learner.river or config.trainer.topic):
        require("torch")
    run = run_of(config, folder)
    settings, build = audit_settings(config, run, attack_choice), model_builder(config, folder)
    with run.connect() as stream:
        yield PastSnapshots(run, stream, history, settings, config.references, build)
