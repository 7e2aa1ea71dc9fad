"""Stored snapshots as models that can be asked for scores."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..learners.seams import LoadableModel, Model
from ..learners.settings import ReferenceSettings
from ..learners.snapshots import Manifest, SnapshotStore
from ..learners.teams import LEARNER, MODEL, REFERENCES
from ..streams.errors import RunError
from .probes.attacks import References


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

    def model(self, manifest: Manifest) -> Model:
        return self._loaded(MODEL, LEARNER.store(self.run), manifest)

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
        if name not in self._models:
            self._models[name] = self.build()
        with store.loading(manifest, name):
            self._models[name].load(store.read(manifest, manifest.model_file(name)))
        return self._models[name]
