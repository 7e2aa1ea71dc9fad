"""Stored snapshots as models that can be asked for scores."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from ..learners.interfaces import LoadableModel, Model
from ..learners.settings import ReferenceSettings
from ..learners.snapshots.model_sets import LEARNER, MODEL, REFERENCES
from ..learners.snapshots.store import Manifest, SnapshotStore
from ..streams.batch import Batch
from ..streams.errors import RunError
from .scene import References

_SPARE = "spare"


@dataclass
class SnapshotModels:
    """Keeps one network for each name, so a model is good only until it is loaded again."""

    run: Path
    settings: ReferenceSettings
    build: Callable[[], LoadableModel]

    def __post_init__(self) -> None:
        # Built at once, so that a fault in it shows before the first snapshot is trained.
        self._models = {MODEL: self.build()}

    def manifest(self, number: int) -> Manifest:
        return LEARNER.store(self.run).manifest(number)

    def end_of(self, window: int, later: Manifest) -> Manifest:
        """The last snapshot of a window before that of `later`."""
        return self.manifest(later.end_of(window))

    def model(self, manifest: Manifest) -> Model:
        return self._loaded(MODEL, LEARNER.store(self.run), manifest)

    def spare(self, manifest: Manifest) -> Model:
        """The same in a network of its own, which the clients' models share."""
        return self._spare(LEARNER.store(self.run), manifest, manifest.model_file(MODEL))

    def clients(self, manifest: Manifest, wanted: Collection[int]) -> Iterator[tuple[int, Model]]:
        """The own model of each wanted client that has one, good until the next is taken."""
        return self._clients(MODEL, LEARNER.store(self.run), manifest, wanted)

    def reference_clients(
        self, of: Manifest, wanted: Collection[int]
    ) -> list[Iterator[tuple[int, Model]]]:
        """The same for each offline reference."""
        store = REFERENCES.store(self.run)
        own = store.manifest(of.number)
        return [self._clients(name, store, own, wanted) for name in self.settings.offline_names]

    def references(self, of: Manifest) -> References:
        store = REFERENCES.store(self.run)
        own = store.manifest(of.number)
        if (own.window, own.epoch) != (of.window, of.epoch):
            raise RunError(
                f"snapshot {of.number} of the references is from window {own.window}, epoch "
                f"{own.epoch}, but the learner's is from window {of.window}, epoch {of.epoch}. "
                f"Restore {store.path} from a backup."
            )
        offline, online = (
            [self._loaded(name, store, own) for name in names]
            for names in (self.settings.offline_names, self.settings.online_names)
        )
        return References(offline, online)

    def _loaded(self, name: str, store: SnapshotStore, manifest: Manifest) -> Model:
        model = self._network(name)
        with store.loading(manifest, name):
            model.load(store.read(manifest, manifest.model_file(name)))
        return model

    def _clients(
        self, name: str, store: SnapshotStore, manifest: Manifest, wanted: Collection[int]
    ) -> Iterator[tuple[int, Model]]:
        for client, file in manifest.client_files(name).items():
            if client in wanted:
                yield client, self._spare(store, manifest, file)

    def _spare(self, store: SnapshotStore, manifest: Manifest, file: str) -> Model:
        model = self._network(_SPARE)
        model.load(store.read(manifest, file))
        return model

    def _network(self, name: str) -> LoadableModel:
        if name not in self._models:
            self._models[name] = self.build()
        return self._models[name]


@dataclass(frozen=True)
class SnapshotTrail:
    """What the learner has left behind, up to the snapshot that is audited."""

    models: SnapshotModels
    manifest: Manifest
    paired: bool
    """Whether the references have reached it."""
    window: Callable[[], Batch]
    """Reads its window from the log again."""

    @property
    def clients(self) -> list[int]:
        """Those whose own models it holds."""
        return list(self.manifest.client_files(MODEL))
