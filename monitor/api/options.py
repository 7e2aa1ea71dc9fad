"""What a `Monitor` was opened with, and the run folder that holds it to that."""

from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from ...streams.columns.targets import check_late, label_columns
from ...streams.dataset import with_own_label
from ...streams.errors import InputError, suggestion
from ...streams.holdout import HoldoutSettings
from ...streams.ingest.settings import WaitSettings
from ...streams.run.folder import RunFolder
from ...streams.settings import Settings, dotted
from ...streams.tasks import DEFAULT, TASKS, check_task
from ..alerts import AlertSettings
from ..drift.settings import DriftSettings
from ..settings import MonitorSettings, RetentionSettings
from ..stability.settings import ProbeSettings

OWN_LOOP = "own_loop"
"""The part of a run's stored config that only a `Monitor`'s runs have."""

_SHARED = ("name", "seed", "holdout", "monitor", "probes", "alerts", "drift")
_MOVABLE = (
    {"name", "retention", "labels"}
    | {f"monitor.{key}" for key in ("host", "port", "ssl_certfile", "ssl_keyfile")}
    | {f"monitor.{key}" for key in ("exposed", "outputs", "probes")}
    | {"monitor.perturbations", "alerts.resolution", "alerts.two_releases"}
)
_BEFORE_TASKS = {"task": DEFAULT, "text": None, "prompt": None}
_NO_EFFECT = {"every", "interim_pool", "test_pool", "patience", "device", "threads"}
_NO_PROBE = {"sample", "randomised", "representation", "augmented", "least_drop"}


class Options(Settings):
    task: str
    label: str | None
    text: str | None
    prompt: str | None
    id: str | None
    group: str | None
    cohort: str | None
    time: str | None
    period: Literal["day", "week", "month"]
    features: tuple[str, ...] | None = Field(min_length=1)
    refit: bool
    cutoff: date | None
    name: str | None = Field(min_length=1, max_length=200)
    seed: int | None
    holdout: HoldoutSettings
    monitor: MonitorSettings
    probes: ProbeSettings
    alerts: AlertSettings
    drift: DriftSettings
    retention: RetentionSettings
    labels: WaitSettings | None = None

    _known_task = field_validator("task")(check_task)

    @model_validator(mode="before")
    @classmethod
    def _text_is_its_own_label(cls, table: dict[str, Any]) -> dict[str, Any]:
        return with_own_label(table)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.cohort and self.time:
            raise ValueError("both cohort and time would define the cohorts. Name only one")
        if self.cutoff and not self.time:
            raise ValueError(
                "cutoff needs time=, the column of each record's date. Without one, hand over the "
                "older records with observe(records, earlier=True)"
            )
        if self.features and TASKS[self.task].target == "text":
            raise ValueError("a language model gets its text and prompt. Leave features out")
        if self.labels is not None and (self.refit or not (self.id and self.label)):
            raise ValueError("labels= needs id= and label=, and cannot be used with refit=True")
        if self.labels is not None:
            check_late(self.task, str(self.label))
        if self.label in (self.features or ()):
            raise ValueError(f"the label {self.label!r} cannot be one of the features")
        if unused := self.monitor.model_fields_set & _NO_EFFECT:
            raise ValueError(f"monitor.{min(unused)} has no effect in your own loop. Leave it out")
        if unused := self.probes.model_fields_set & _NO_PROBE:
            raise ValueError(f"probes.{min(unused)} has no effect in your own loop. Leave it out")
        if unused := self.retention.model_fields_set - {"audits"}:
            raise ValueError(
                f"retention.{min(unused)} has no effect in your own loop. Leave it out"
            )
        return self

    @property
    def attributes(self) -> tuple[str, ...]:
        """The columns that slice the audit, or that an attacker infers."""
        return tuple(dict.fromkeys((*self.monitor.attributes, *self.probes.attributes)))

    @property
    def roles(self) -> list[str]:
        """The columns that the model does not get, unless `features` lists them."""
        return [n for n in (self.label, self.id, self.group, self.cohort, self.time) if n]

    @property
    def inputs(self) -> tuple[str, ...] | None:
        """The columns that the model gets, if it does not get all without a role."""
        return self.features or tuple(filter(None, (self.prompt, self.text))) or None

    @property
    def wanted(self) -> set[str] | None:
        """The columns that are read; None for all."""
        if self.inputs is None:
            return None
        labels = label_columns(self.label, self.task, ()) if self.label else ()
        return {*self.inputs, *labels, *self.roles, *self.attributes, *filter(None, [self.text])}

    def stored(self) -> dict[str, Any]:
        """A config that the commands can read, once they set `OWN_LOOP` aside."""
        own = self.model_dump(mode="json")
        return {key: own.pop(key) for key in _SHARED} | {OWN_LOOP: own}


def parse_options(arguments: Mapping[str, Any]) -> Options:
    try:
        return Options.model_validate(arguments)
    except ValidationError as error:
        first = error.errors()[0]
        key, cause = ".".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, ")
        if first["type"] == "extra_forbidden":
            section: Any = Options.model_fields[str(first["loc"][0])].annotation
            section = WaitSettings if first["loc"][0] == "labels" else section
            offer = suggestion(str(first["loc"][-1]), section.model_fields)
            raise InputError(f"unknown setting {key}. {offer}") from None
        raise InputError(f"{key}: {cause}." if key else f"{cause}.") from None


def open_folder(path: Path, options: Options) -> RunFolder:
    try:
        folder = RunFolder.create(path, options.stored(), options.seed)
    except InputError as error:
        raise InputError(str(error).replace(" with --out", "")) from error
    if OWN_LOOP not in folder.config:
        raise InputError(
            f"{path} belongs to `privdrift run`, which trains its own model. Give Monitor a "
            "folder of its own."
        )
    return folder


def hold_to(folder: RunFolder, options: Options, *, begun: bool) -> None:
    """Refuse other options than the run's. Until it has seen a record, only the seed is fixed."""
    before, after = _flat(folder.config), _flat(options.stored())
    changed = [key for key in after if before.get(key, after[key]) != after[key]]
    if fixed := [key for key in changed if key == "seed" or (begun and key not in _MOVABLE)]:
        differences = "; ".join(f"{key} was {before[key]!r}, not {after[key]!r}" for key in fixed)
        raise InputError(
            f"the run in {folder.path} was opened with other arguments: {differences}. Restore "
            "them, or start a new run in another folder."
        )
    if changed:
        folder.pin(options.stored())


def _flat(config: Mapping[str, Any]) -> dict[str, Any]:
    return _BEFORE_TASKS | config[OWN_LOOP] | dotted({key: config[key] for key in _SHARED})
