"""The learner's process: take a window, train an epoch, store a snapshot, announce it."""

import logging
import threading
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import AbstractContextManager
from functools import partial

from ..streams.batch import Batch
from ..streams.prefetch import prefetched
from ..streams.progress import Progress, silent
from ..streams.run.run import Run
from ..streams.seeds import derive_key
from ..streams.transport.evaluation import read_evaluation, read_header
from ..streams.transport.planner import lead_plan
from ..streams.transport.stream import SNAPSHOTS, WINDOWS, Stream
from ..streams.transport.windows import Window, follow_plan
from .epochs import budget_spent, files_of, restore, train_epochs
from .factory import build_learner
from .interfaces import Diverged, Learner, LearnerContext
from .private.canaries import planted, with_secrets
from .recipe import Recipe
from .settings import ReferenceSettings
from .snapshots.model_sets import LEARNER, MODEL, ModelSet, Selection, selections, shares_of
from .snapshots.recovery import check_affordable, check_not_behind, mend, weights_of
from .snapshots.store import Manifest

_log = logging.getLogger(__name__)


def learn(
    run: Run,
    model_set: ModelSet,
    recipe: Recipe,
    references: ReferenceSettings,
    progress: Progress = silent,
) -> None:
    """Train to the end of the stream or of the DP budget, from the last sound snapshot."""
    with run.connect() as stream:
        training = _Training(run, stream, model_set, recipe, references)
        training.resume()
        if not (idle := training.idle) and not training.is_over():
            training.train(progress)
        training.end()
        if idle:
            progress(training.size or 0, training.size)


class _Training:
    """One life of a model set's process. It begins with what had been announced by then."""

    def __init__(
        self,
        run: Run,
        stream: Stream,
        model_set: ModelSet,
        recipe: Recipe,
        references: ReferenceSettings,
    ) -> None:
        self._run, self._stream, self._model_set, self._recipe = run, stream, model_set, recipe
        self._store = model_set.store(run.folder.path)
        self._chosen = selections(model_set, run.holdout, references)
        header = read_header(stream)
        self._schema, self.size = header.schema, header.size
        self._learners = {name: self._build(name) for name in self._chosen}
        note = stream.last_note(SNAPSHOTS, model_set.partition) or {"number": 0}
        self._ended: bool = note.get("end", False)
        self._announced: int = note["number"] - self._ended
        self._announced_window: int = note.get("window", 0)
        self._fault: str | None = note.get("fault")
        self._last: Manifest | None = None
        """The snapshot that the models are at."""

    @property
    def idle(self) -> bool:
        """Whether the model set has ended, and has nothing to mend."""
        # Under DP a repeat costs privacy and gives other weights, so it would mend nothing.
        return self._ended and (self._number >= self._announced or self._recipe.dp.enabled)

    def resume(self) -> None:
        check_not_behind(self._store, self._announced)
        self._last = restore(self._store, self._learners)
        for number in range(self._announced + 1, self._number + 1):
            _announce(self._stream, self._model_set, self._store.manifest(number))

    def is_over(self) -> bool:
        """Whether a DP budget ends training here: for references, the learner's."""
        if self._last is None:
            return False
        if self._model_set == LEARNER or not self._recipe.dp.enabled:
            return budget_spent(self._last.facts)
        note = self._stream.last_note(SNAPSHOTS, LEARNER.partition) or {}
        return note.get("end", False) and self._number >= note["number"] - 1

    def train(self, progress: Progress) -> None:
        recipe, start = self._recipe, self._last
        first = start.window + start.end_of_window if start else 1
        if recipe.dp.epsilon is not None:
            check_affordable(self._store, first, self._announced_window)
        key, epochs = self._run.folder.key, recipe.learner.epochs

        def plant(window: int, share: Batch) -> Batch:
            share = with_secrets(key, recipe.learner.canaries, share)
            return planted(key, recipe.dp, self._schema, window, share)

        try:
            with _windows(self._run, self._model_set, self._chosen, first, plant) as windows:
                for window, last in train_epochs(windows, self._learners, epochs, start):
                    self._commit(last)
                    done = window.records_done(last.epoch / last.epochs)
                    progress(done, self.size, f"window {last.window}, epoch {last.epoch}")
                    mended = self._ended and last.number == self._announced
                    if mended or (last.number > self._announced and self.is_over()):
                        break
        except Diverged as error:
            self._fault = str(error)

    def end(self) -> None:
        """Post the markers that others wait for. Raises `Diverged` if that was the cause."""
        if not self._ended:
            if self._last is not None and budget_spent(self._last.facts):
                _log.warning(
                    "The DP budget is spent, so training ends at snapshot %d.", self._number
                )
                _end_plan(self._stream)
            # After a divergence too, so that the last good snapshot is due for an audit.
            end = {"number": max(self._announced, self._number) + 1, "end": True}
            fault = {"fault": self._fault} if self._fault else {}
            self._stream.post(SNAPSHOTS, self._model_set.partition, end | fault)
        if self._fault:
            if self._model_set == LEARNER:
                _end_plan(self._stream)
            raise Diverged(self._fault)

    @property
    def _number(self) -> int:
        return self._last.number if self._last else 0

    def _build(self, name: str) -> Learner:
        folder = self._run.folder
        key = derive_key(folder.key, "learner", name)
        context = LearnerContext(self._run, name, partial(read_evaluation, self._stream))
        return build_learner(self._recipe, self._schema, key, folder.signing_key, context)

    def _commit(self, manifest: Manifest) -> None:
        self._last, files = manifest, files_of(self._learners)
        if manifest.number <= self._announced:
            return mend(self._stream, self._model_set, self._store, manifest, files)
        # 1. Store. A crash before this repeats the epoch.
        stored = self._store.write(manifest, files)
        # 2. Announce. After a crash before this, the restart does it.
        _announce(self._stream, self._model_set, stored)


def _end_plan(stream: Stream) -> None:
    """References that are ahead of the learner would wait for the next window for ever."""
    note = stream.last_note(WINDOWS, 0)
    if note and not note.get("end"):
        stream.post(WINDOWS, 0, {"number": note["number"] + 1, "end": True})


def _windows(
    run: Run,
    model_set: ModelSet,
    chosen: Mapping[str, Selection],
    first: int,
    plant: Callable[[int, Batch], Batch],
) -> AbstractContextManager[Iterator[tuple[Window, dict[str, Batch]]]]:
    """Each window with every model's share of it, read and decoded while the last one trains."""
    cancelled = threading.Event()

    def read() -> Generator[tuple[Window, dict[str, Batch]]]:
        with run.connect(cancelled) as stream:
            lead = model_set == LEARNER
            plan = lead_plan(stream, run.window, first) if lead else follow_plan(stream, first)
            for window, records in plan:
                shares = shares_of(records, run.holdout, chosen)
                yield window, {MODEL: plant(window.number, shares[MODEL])} if lead else shares

    return prefetched(read(), cancelled.set)


def _announce(stream: Stream, model_set: ModelSet, manifest: Manifest) -> None:
    note = {"number": manifest.number, "window": manifest.window, "epoch": manifest.epoch}
    stream.post(SNAPSHOTS, model_set.partition, note | {"weights": weights_of(manifest)})
