"""What each step leaves in a study's folder: its findings, a checkpoint, or a failure."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from ..learners.snapshots.bundle import dump_bundle, load_bundle
from ..monitor.readings import Findings, Gap, Reading
from ..streams.errors import InputError
from ..streams.formats import Format
from ..streams.storage.atomic import write_atomically
from ..streams.storage.checksums import dump_sealed, load_sealed, naming_damage
from .cells import Parts, Step

FORMAT = Format()


class StepStore:
    def __init__(self, path: Path) -> None:
        self._steps, self._checkpoints = path / "steps", path / "checkpoints"

    def prepare(self) -> None:
        for folder in (self._steps, self._checkpoints):
            folder.mkdir(exist_ok=True)
            for draft in folder.glob(".seed-*"):  # of a process that was killed as it wrote
                draft.unlink(missing_ok=True)

    def has_results(self) -> bool:
        return any(self._steps.glob("seed-*.json"))

    def finished(self, step: Step) -> bool:
        return self._findings(step).is_file()

    def resumable(self, step: Step) -> bool:
        return self.finished(step) and self._checkpoint(step).is_file()

    def commit(self, step: Step, findings: Findings, parts: Parts | None) -> None:
        # 1. A step that is done again must not pair its old findings with its new checkpoint.
        self._findings(step).unlink(missing_ok=True)
        # 2. The checkpoint. It counts for nothing until the findings are there.
        if parts is not None:
            write_atomically(self._checkpoint(step), dump_bundle(parts, {}, FORMAT))
        # 3. The findings.
        stored = {"time": findings.time, "warnings": findings.warnings}
        stored |= {name: [*map(asdict, getattr(findings, name))] for name in ("readings", "gaps")}
        write_atomically(self._findings(step), dump_sealed(stored, FORMAT))
        self.failure_file(step).unlink(missing_ok=True)

    def findings(self, step: Step) -> Findings | None:
        file = self._findings(step)
        with naming_damage(file, _REDO, InputError), suppress(FileNotFoundError):
            stored = load_sealed(file.read_bytes(), FORMAT, str(file))
            readings = [Reading(**reading) for reading in stored["readings"]]
            gaps = [Gap(**gap) for gap in stored["gaps"]]
            return Findings(
                str(step.number), stored["time"], readings, gaps, warnings=stored["warnings"]
            )
        return None

    def checkpoint(self, step: Step) -> Parts:
        file = self._checkpoint(step)
        with naming_damage(file, _REDO):
            parts, _ = load_bundle(file.read_bytes(), FORMAT, str(file))
        return parts

    def keep_checkpoints(self, names: Collection[str]) -> None:
        for file in self._checkpoints.glob("seed-*.safetensors"):
            if file.stem not in names:
                file.unlink(missing_ok=True)

    def fail(self, step: Step, message: str, trace: str) -> None:
        content = f"{' '.join(message.split())}\n\n{trace}"
        write_atomically(self.failure_file(step), content.encode(errors="replace"))

    def failure(self, step: Step) -> str | None:
        try:
            return self.failure_file(step).read_text("utf-8", "replace").partition("\n")[0]
        except FileNotFoundError:
            return None

    def failure_file(self, step: Step) -> Path:
        return self._steps / f"{step.name}.failed.txt"

    def _findings(self, step: Step) -> Path:
        return self._steps / f"{step.name}.json"

    def _checkpoint(self, step: Step) -> Path:
        return self._checkpoints / f"{step.name}.safetensors"


_REDO = "Delete it and run the study again, which trains that step anew."
