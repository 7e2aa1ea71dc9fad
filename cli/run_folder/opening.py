"""From a command's arguments to a run folder whose stored config agrees with them."""

from collections.abc import Sequence
from pathlib import Path

from ...monitor.api.options import OWN_LOOP
from ...monitor.attack_choice import choose_attacks
from ...streams.datasets import load_dataset
from ...streams.errors import InputError
from ...streams.holdout import Holdout
from ...streams.installation import require_supported_system
from ...streams.run.folder import RunFolder
from ...streams.run.run import Run, open_log
from ..config.file_defaults import with_file_defaults
from ..config.fixed_keys import as_stored, hold_to
from ..config.loading import build_config, read_config
from ..config.sections import Config, Table
from .joining import join_run

_DATA = (".csv", ".tsv", ".jsonl", ".parquet", ".npz", ".xlsx", ".zip")


def resolve_config(file: Path | None, out: Path | None, overrides: Sequence[str]) -> Config:
    """Without a file, a run folder's own config stands in for one. The result has its `out`."""
    if file is not None and file.is_dir() and RunFolder.exists(file):
        raise InputError(f"{file} is a run folder, not a config. To resume it, use --out {file}.")
    if file is not None and (
        file.is_dir() or file.name.lower().removesuffix(".gz").endswith(_DATA)
    ):
        raise InputError(
            f"{file} is not a TOML config. To learn from it, use `privdrift run --data {file}`."
        )
    if file is not None:
        table = {"out": Path("runs", file.stem)} | read_config(file)
    elif out is not None and RunFolder.exists(out):
        table = _own_run(RunFolder.open(out)).config
    else:
        table = {}
    table = table | ({"out": out} if out else {})
    config = build_config(table, overrides)
    if config.data.name == "file":
        table = _with_model(table, config, overrides)
        config = build_config(with_file_defaults(table, config, overrides), overrides)
    if config.out is None:
        raise InputError(
            "name a config file, a data file with --data, or a run folder with --out. Try "
            "`privdrift demo`."
        )
    return config


def refuse_mistyped_resume(out: Path, overrides: Sequence[str]) -> None:
    """Without a config or a word on the data, it would download the default set and train on it."""
    if not RunFolder.exists(out) and not any(o.lstrip().startswith("data.") for o in overrides):
        raise InputError(
            f"{out} is not a run folder, so there is nothing to resume. Check the path, or start a "
            "run with a config file or --data."
        )


def stored_config(folder: RunFolder, overrides: Sequence[str] = ()) -> Config:
    table = {key: value for key, value in folder.config.items() if key != OWN_LOOP}
    if OWN_LOOP in folder.config:
        table["references"] = {"offline": 0}
    return build_config(table | {"out": folder.path}, overrides)


def open_run(config: Config, *, replays: bool) -> RunFolder:
    """Make the run folder, or check that it was made with this config."""
    assert config.out is not None
    require_supported_system()
    choose_attacks(config.monitor.attacks, config.references, config.data.task)
    known = _own_run(RunFolder.open(config.out)) if RunFolder.exists(config.out) else None
    if known is None:
        # Found later, these faults would leave a folder that refuses the corrected config.
        if config.log.brokers:
            open_log(config.log, config.out).close()
        if replays and config.data.topic:
            from ...streams.ingest.loop import check_topic

            sections = config.registry, config.labels
            check_topic(config.log, config.data, config.trainer.topic, *sections)
        elif replays:
            from ...monitor.stability.suite import check_probes

            check_probes(config.probes, load_dataset(config.data, 0).schema)
    if config.storage.url and (known is None or known.bucket):
        return join_run(config, known)
    table = as_stored(config)
    folder = _own_run(RunFolder.create(config.out, table, config.seed))
    hold_to(stored_config(folder), config, folder, lambda: folder.pin(table))
    return RunFolder.open(folder.path)


def run_name(config: Config) -> str:
    assert config.out is not None
    return config.name or config.out.resolve().name


def _own_run(folder: RunFolder) -> RunFolder:
    if OWN_LOOP in folder.config:
        raise InputError(
            f"{folder.path} belongs to your own training loop, which feeds it through "
            "privdrift.monitor.Monitor. Use history, check, explain, report, serve or baseline on "
            "it, or choose another folder with --out."
        )
    return folder


def _with_model(table: Table, config: Config, overrides: Sequence[str]) -> Table:
    """The file chooses the model, but only the replayer needs the file, and only until its end."""
    learner, path = table.get("learner", {}), config.data.path
    given = {override.partition("=")[0].strip() for override in overrides}
    if path is None or path.exists() or "model" in learner or "learner.model" in given:
        return table
    if config.out is not None and RunFolder.exists(config.out):
        model = stored_config(RunFolder.open(config.out)).learner.model
        return table | {"learner": learner | {"model": model}}
    if config.storage.url:
        raise InputError(
            f"{path} is not here, so it cannot choose the model. Correct data.path or, for a "
            "process that does not replay, set learner.model."
        )
    return table


def run_of(config: Config, folder: RunFolder) -> Run:
    holdout = Holdout(folder.key, config.holdout)
    return Run(folder, config.log, holdout, config.window, config.trainer.topic is not None)
