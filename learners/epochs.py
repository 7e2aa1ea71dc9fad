"""The models of one set between two snapshots: restored from one, and trained on to the next."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..streams.batch import Batch
from ..streams.clock import now
from ..streams.transport.windows import Window
from .interfaces import Learner
from .snapshots.model_sets import MODEL
from .snapshots.recovery import newest_sound
from .snapshots.store import Manifest, SnapshotStore


def train_epochs(
    windows: Iterator[tuple[Window, dict[str, Batch]]],
    learners: Mapping[str, Learner],
    epochs: int,
    last: Manifest | None,
) -> Iterator[tuple[Window, Manifest]]:
    """Train on, pausing after each epoch with the manifest of its snapshot."""
    number = last.number if last else 0
    first_epoch = 1 if last is None or last.end_of_window else last.epoch + 1
    for window, shares in windows:
        position = {str(span.partition): span.stop for span in window.spans}
        passes = [learners[name].learn(shares[name], window.number, first_epoch) for name in shares]
        for epoch, losses in enumerate(zip(*passes, strict=True), first_epoch):
            number += 1
            facts = {name: learner.facts() for name, learner in learners.items()}
            # A spent budget ends the window too, so the monitor judges it as a whole.
            final = epoch if budget_spent(facts) else epochs
            named = dict(zip(shares, losses, strict=True))
            where = number, window.number, epoch, final, position, window.after.records
            yield window, Manifest(*where, named, now(), facts=facts)
        first_epoch = 1


def budget_spent(facts: Mapping[str, Mapping[str, Any]]) -> bool:
    """The watched model's. A reference with a spent budget stands still until the learner ends."""
    return facts.get(MODEL, {}).get("budget_spent", False)


def files_of(learners: Mapping[str, Learner]) -> dict[str, bytes]:
    return {
        f"{name}.{part}": content
        for name, learner in learners.items()
        for part, content in learner.snapshot().items()
    }


def restore(store: SnapshotStore, learners: Mapping[str, Learner]) -> Manifest | None:
    last = newest_sound(store)
    for name, learner in learners.items():
        if last is None:
            learner.begin()
        else:
            files = [file for file in last.checksums if file.startswith(f"{name}.")]
            with store.loading(last, name):
                learner.restore({f.removeprefix(f"{name}."): store.read(last, f) for f in files})
    return last
