"""Which keys of a run's config are fixed, and until when."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from ...learners.private.settings import LEDGERS
from ...learners.snapshots.model_sets import LEARNER, REFERENCES
from ...monitor.settings import RetentionSettings
from ...streams.errors import InputError
from ...streams.run.folder import HOSTS_OWN, RunFolder
from ...streams.settings import dotted
from .sections import Config, Table

MOVABLE = frozenset(
    HOSTS_OWN
    | {"name", "out", "data.path", "data.stop_at_end", "replay.rate", "learner.weights"}
    | {f"monitor.{key}" for key in ("device", "threads", "host", "port", "patience")}
    | {"monitor.stall", "monitor.unlabelled"}
    | {f"monitor.ssl_{key}" for key in ("certfile", "keyfile")}
    | {f"monitor.{key}" for key in ("every", "interim_pool", "exposed", "outputs", "probes")}
    | {"monitor.perturbations", "alerts.resolution", "alerts.two_releases"}
    | {f"probes.{key}" for key in ("every", "attributes", "randomised", "augmented")}
    | {f"federation.{key}" for key in ("timeout", "superlink", "min_clients")}
    | {"registry.url", "registry.ssl_cafile", "labels.seconds", "labels.most"}
    | {"log.replication", "storage.url", "storage.endpoint"}
    | {f"retention.{key}" for key in RetentionSettings.model_fields}
)
"""Keys that may change when a run resumes."""

_OF_TRAINING = ("holdout.", "learner.", "objective.", "federation.", "dp.", "references.")
_OF_AUDITS = ("monitor.", "probes.", "alerts.", "drift.")
_OPEN_UNTIL_TRAINED = (*_OF_TRAINING, *_OF_AUDITS)
_OPEN_UNTIL_PUBLISHED = ("trainer.output", "trainer.model", *_OF_AUDITS)
"""Without the holdout: an outside trainer may have read the gated topic already."""


def as_stored(config: Config) -> Table:
    return config.model_dump(mode="json", exclude={"out"})


def differences(before: Config, after: Config) -> dict[str, str]:
    """A sentence's part for each key that differs, and may not simply move."""
    old, new = _fixed(before), _fixed(after)
    changed = (key for key in new if old[key] != new[key])
    return {key: f"{key} was {old[key]!r}, not {new[key]!r}" for key in changed}


def hold_to(before: Config, config: Config, folder: RunFolder, pin: Callable[[], object]) -> None:
    """Refuse another config than the run's, or `pin` it if nothing depends on the old one yet."""
    if not (changed := differences(before, config)):
        return
    refusal = other_config(folder, changed)
    still_open = _OPEN_UNTIL_PUBLISHED if config.trainer.topic else _OPEN_UNTIL_TRAINED
    if not all(key.startswith(still_open) for key in changed) or _trained(folder):
        raise refusal
    with ExitStack() as claims:
        try:
            for job in ("learner", "references", "monitor"):
                claims.enter_context(folder.claim(job))
        except InputError as error:
            raise InputError(f"{refusal} It cannot change now, as {error}") from error
        if _trained(folder):
            raise refusal
        pin()


def other_config(folder: RunFolder, changed: dict[str, str]) -> InputError:
    run, new = f"the run folder {folder.path}", "--out"
    if bucket := folder.bucket:
        run, new = f"the run in {bucket}", "another storage.url and --out"
    return InputError(
        f"{run} was made with another config: {'; '.join(changed.values())}. Restore that, or "
        f"start a new run with {new}."
    )


def _trained(folder: RunFolder) -> bool:
    """A client's reply spends privacy before there is a snapshot, on the shard that it had then."""
    if any((folder.path / LEDGERS).glob("*.json")):
        return True
    if (bucket := folder.bucket) and (bucket / LEDGERS).names():
        return True
    return any(model_set.store(folder).numbers() for model_set in (LEARNER, REFERENCES))


def _fixed(config: Config) -> dict[str, Any]:
    keys, weights = dotted(as_stored(config)), config.learner.weights
    return {key: value for key, value in keys.items() if key not in MOVABLE} | {
        "the log": "Kafka" if config.log.brokers else "embedded",
        "the place of the snapshots": "a bucket" if config.storage.url else "the run folder",
        "learner.weights": weights if weights in (None, "imagenet") else "a file",
    }
