"""Which steps are still to be trained, which can start now, and the training of one."""

import traceback
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from ..streams.errors import InputError, RunError
from ..streams.installation import naming_missing_packages
from .cells import Cell, Step, steps_of
from .folder import Plan
from .records import read_records
from .store import StepStore
from .study import Study


@dataclass(frozen=True)
class Failure:
    message: str
    bad_input: bool = False
    trace: str = ""


def missing_steps(store: StepStore, cells: Sequence[Cell], seeds: int | None) -> list[Step]:
    """Once each, and seed by seed, since a worker reads the data again for another seed.

    Without `seeds`, each cell has its own number.
    """
    found: dict[str, Step] = {}
    for seed in range(1, (seeds or max(cell.seeds for cell in cells)) + 1):
        for cell in (cell for cell in cells if seed <= (seeds or cell.seeds)):
            steps = steps_of(cell, seed)
            missing = [index for index, step in enumerate(steps) if not store.finished(step)]
            if not missing:
                continue
            first = missing[0]
            while first and not store.resumable(steps[first - 1]):
                first -= 1
            for step in steps[first : missing[-1] + 1]:
                found.setdefault(step.name, step)
    return list(found.values())


def chains(steps: Sequence[Step]) -> int:
    """The most steps that could ever run at once."""
    return len({step.name for step in steps} - _parents(steps))


class Schedule:
    """Goes deep first, so that cells finish early and few checkpoints are kept."""

    def __init__(self, store: StepStore, plan: Plan, steps: Sequence[Step]) -> None:
        self._store = store
        self._waiting = list(steps)
        self._open = {step.name: step for step in steps}
        """Waiting or running."""
        # Cells that were not chosen may be, later, and would share these steps' parents.
        seeds = max(plan.seeds, *(cell.seeds for cell in plan.cells))
        self._unfinished = {s.name: s for s in missing_steps(store, plan.cells, seeds)}
        self.total = len(steps)
        self.failures: list[tuple[Step, Failure]] = []
        self._prune()

    @property
    def left(self) -> int:
        return len(self._open)

    def take(self) -> Step | None:
        for step in self._waiting:
            if step.parent is None or step.parent.name not in self._open:
                self._waiting.remove(step)
                return step
        return None

    def close(self, step: Step, failure: Failure | None) -> None:
        del self._open[step.name]
        if failure is None:
            self._unfinished.pop(step.name, None)
            return self._prune()
        self.failures.append((step, failure))
        self._store.fail(step, failure.message, failure.trace)
        lost = {step.name}
        for later in list(self._waiting):  # parents come first
            if later.parent and later.parent.name in lost:
                lost.add(later.name)
                self._waiting.remove(later)
                del self._open[later.name]

    def _prune(self) -> None:
        self._store.keep_checkpoints(_parents(self._unfinished.values()))


def train_step(
    study: Study, store: StepStore, step: Step, progress: Callable[[float], None]
) -> Failure | None:
    try:
        with naming_missing_packages():
            records = read_records(step.cell.setup.data, step.key)
            parts = None if step.parent is None else store.checkpoint(step.parent)
            store.commit(step, *study.train(step, records, parts, progress))
    except (InputError, RunError) as error:
        return Failure(str(error), isinstance(error, InputError), traceback.format_exc())
    except Exception as error:
        return Failure(f"{type(error).__name__}: {error}", trace=traceback.format_exc())
    return None


def _parents(steps: Iterable[Step]) -> set[str]:
    return {step.parent.name for step in steps if step.parent}
