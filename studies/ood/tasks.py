"""The paper's data sets, each with the settings that it was trained and attacked with."""

from dataclasses import dataclass, replace

from ..study import Table

OBJECTIVES = {
    "erm": "ERM",
    "random_match": "Random-Match",
    "irm": "IRM",
    "csd": "CSD",
    "matchdg": "MatchDG",
    "perfect_match": "Perfect-Match",
    "hybrid": "Hybrid",
    "oracle": "Oracle",
}
SPURIOUS = "x1"
"""Slab's linear feature."""


@dataclass(frozen=True)
class OodTask:
    data: Table
    files: str | None
    """The name under which `--data` takes the data set's path."""
    model: str
    objectives: tuple[str, ...]
    sources: int
    epochs: int
    learning_rate: float
    rows: int
    """The paper's batch size. A row has a record of each source domain."""
    weight: float
    """λ of Random-Match and Perfect-Match."""
    matchdg_weight: float
    irm_weight: float
    warmup: int
    """The paper's s + 1."""
    match_epochs: int
    match_rows: int
    match_learning_rate: float
    hybrid_weights: tuple[float, float] | None = None
    """λ and λ_aug, where the paper has them."""
    augmented: bool = False
    """Whether every learner trains on one augmented copy of each image."""

    def shortened(self, epochs: int, match_epochs: int) -> "OodTask":
        warmup = max(1, round(self.warmup * epochs / self.epochs))
        return replace(self, epochs=epochs, match_epochs=match_epochs, warmup=warmup)

    def on(self, **data: object) -> "OodTask":
        return replace(self, data=self.data | data)

    def table(self, objective: str) -> Table:
        """The config of one objective."""
        learner: Table = {
            "model": self.model,
            "objective": objective,
            "epochs": self.epochs,
            "batch_size": self.rows * (1 if objective == "csd" else self.sources),
            "optimiser": "nesterov",
            "learning_rate": self.learning_rate,
            "weight_decay": 5e-4,
            "precision": "float32",
        }
        if self.augmented or objective == "hybrid":
            learner |= {"augment": "crop", "augment_once": self.augmented}
        probes: Table = {"representation": "features"} if objective == "csd" else {}
        if self.data["name"] == "slab":
            probes["randomised"] = [SPURIOUS]
        own = self._objective(objective)
        return {"data": self.data, "learner": learner, "objective": own, "probes": probes}

    def _objective(self, name: str) -> Table:
        phase_1 = {
            "match_epochs": self.match_epochs,
            "match_batch_size": self.match_rows * self.sources,
            "match_learning_rate": self.match_learning_rate,
        }
        weight, augment_weight = self.hybrid_weights or (self.matchdg_weight, 1)
        return {
            "erm": {"partners": "redrawn"},
            "oracle": {"partners": "redrawn", "mask": [SPURIOUS]},
            "random_match": {"weight": self.weight},
            "irm": {"weight": self.irm_weight, "warmup": self.warmup},
            "csd": {},
            "matchdg": {"weight": self.matchdg_weight} | phase_1,
            "perfect_match": {"weight": self.weight},
            "hybrid": {"weight": weight, "augment_weight": augment_weight} | phase_1,
        }[name]


_COMMON = ("erm", "random_match", "irm", "csd", "matchdg")

SLAB = OodTask(
    # The paper's two targets, and the only one for which there are published figures.
    data={"name": "slab", "targets": ["0.2", "0.9", "1"]},
    files=None,
    model="slab",
    objectives=(*_COMMON, "perfect_match", "oracle"),
    sources=2,
    epochs=100,
    learning_rate=0.1,
    rows=128,
    weight=1,
    matchdg_weight=1,
    irm_weight=10,
    warmup=3,
    match_epochs=100,
    match_rows=512,
    match_learning_rate=0.1,
)
MNIST = OodTask(
    data={"name": "rotated_mnist", "image_size": 224},
    files="mnist",
    model="resnet18",
    objectives=(*_COMMON, "perfect_match"),
    sources=5,
    epochs=25,
    learning_rate=0.01,
    rows=16,
    weight=0.1,
    matchdg_weight=0.1,
    irm_weight=1,
    warmup=6,
    match_epochs=50,
    match_rows=64,
    match_learning_rate=0.01,
)
FASHION = replace(MNIST.on(name="rotated_fashion"), files="fashion", irm_weight=0.05, warmup=1)
COLOURED = replace(MNIST.on(name="coloured_mnist"), weight=10)
XRAY = OodTask(
    data={"name": "chestxray", "image_size": 224},
    files="xray",
    model="densenet121",
    objectives=(*_COMMON, "hybrid"),
    sources=2,
    epochs=40,
    learning_rate=0.001,
    rows=16,
    weight=10,
    matchdg_weight=50,
    irm_weight=10,
    warmup=6,
    match_epochs=50,
    match_rows=32,
    match_learning_rate=0.01,
    hybrid_weights=(1, 50),
    augmented=True,
)

ANGLES = {5: (15, 30, 45, 60, 75), 3: (30, 45, 60), 2: (30, 45)}
ATTACK_SIZES = {"slab": 400, "mnist": 2000, "fashion": 2000, "coloured": 2000, "xray": 200}
"""The loss-threshold attack's N."""
RANDOMISED_POINTS = 10_000
DP = {"delta": 1 / 2000, "clip": 5, "rate": 0.08}
