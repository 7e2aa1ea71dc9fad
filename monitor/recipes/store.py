"""The folder from which a comparison resumes: its coins, and the answers of the fits so far."""

import io
import json
import secrets
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import joblib
import numpy as np
import pyarrow as pa

from ...streams.errors import InputError
from ...streams.formats import Format
from ...streams.storage.atomic import write_atomically
from ...streams.storage.checksums import dump_sealed, load_sealed, naming_damage
from .fits import Answers, Fitter, FoldFit
from .sources import sources_of
from .trial import RunTasks

FORMAT = Format()
_FILE = "comparison.json"


def seed_of(folder: Path) -> int:
    """The secret from which the folder's coins come. It makes the folder if there is none."""
    file = folder / _FILE
    if not file.is_file():
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder} exists, and is not a comparison's folder. Name a new one.")
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(0o700)
        write_atomically(file, dump_sealed({"seed": secrets.randbits(63)}, FORMAT))
    with naming_damage(file, "Delete its folder, and compare again.", InputError):
        return load_sealed(json.loads(file.read_bytes()), FORMAT, str(file))["seed"]


def resuming(run: RunTasks, fitter: Fitter, folder: Path) -> RunTasks:
    """As `run`, but a fit is made only once for the same records, folds and recipe."""
    name = _fingerprint(fitter)

    def path(task: FoldFit) -> Path:
        return folder / f"{joblib.hash((name, asdict(task)))}.npz"

    def resumed(tasks: Sequence[FoldFit]) -> Iterator[tuple[FoldFit, Answers]]:
        known = {task: answers for task in tasks if (answers := _load(path(task)))}
        yield from known.items()
        for task, answers in run([task for task in tasks if task not in known]):
            content, fields = io.BytesIO(), vars(answers).items()
            np.savez(content, **{key: value for key, value in fields if value is not None})
            write_atomically(path(task), content.getvalue())
            yield task, answers

    return resumed


def _load(path: Path) -> Answers | None:
    """What is missing or damaged is fitted again."""
    with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile), np.load(path) as stored:
        score, warning = float(stored["score"]), str(stored["warning"])
        return Answers(stored["logits"], stored.get("perturbed"), score, warning)


def _fingerprint(fitter: Fitter) -> str:
    folds, adapter, rows = fitter.folds, fitter.folds.adapter, pa.BufferOutputStream()
    with pa.ipc.new_stream(rows, folds.table.schema) as writer:
        writer.write_table(folds.table.combine_chunks())
    data = rows.getvalue().to_pybytes(), vars(adapter) | {"form": adapter.form.state()}
    dealt = folds.rank, folds.seed, fitter.copies, folds.options.monitor.pool
    try:
        code = [joblib.wrap_non_picklable_objects(e) for e in (fitter.fit.recipe, fitter.scorer)]
        sources = sources_of((fitter.fit.recipe, fitter.scorer))
        return str(joblib.hash((data, adapter.form.index, dealt, code, sources)))
    except Exception:  # A recipe that cannot be told from another must never get its answers.
        return secrets.token_hex()
