"""Embedded FedAvg against centralised training, on windows of CIFAR-20's size and shape.

    python benchmarks/federated_speed.py [--clients 10] [--models cnn small_cnn]

The two learners take turns, an epoch against a round. Times are of the CPU, so other work on the
machine matters little, and waiting for the disk is left out. Pixels are random, which costs the
same. Every window is dealt to the clients afresh and gets one round, which is the hardest case.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from privdrift.learners.factory import build_learner
from privdrift.learners.federated.settings import FederationSettings
from privdrift.learners.interfaces import Learner
from privdrift.learners.recipe import Recipe
from privdrift.learners.settings import LearnerSettings
from privdrift.learners.snapshots.store import Manifest, SnapshotStore
from privdrift.streams import Batch, Schema

SCHEMA = Schema(tuple(map(str, range(20))), (32, 32, 3))


def seconds(learner: Learner, records: Batch, window: int, store: SnapshotStore) -> list[float]:
    """To train, and to train and store the snapshot."""
    start = time.process_time()
    list(learner.learn(records, window, 1))
    trained = time.process_time()
    files = {f"model.{part}": content for part, content in learner.snapshot().items()}
    store.write(Manifest(window, window, 1, 1, {}, 0, {}, ""), files)
    return [trained - start, time.process_time() - start]


def compare(model: str, clients: int, records: Batch, repeats: int, scratch: Path) -> None:
    settings = LearnerSettings(model=model, device="cpu")
    sides = [
        (
            build_learner(Recipe(settings, FederationSettings(clients=count)), SCHEMA, b"key", b""),
            SnapshotStore(scratch / f"{model}-{count}"),
        )
        for count in (None, clients)
    ]
    # The first window builds the clients, and warms both sides up.
    times = np.array(
        [
            [seconds(learner, records, window, store) for learner, store in sides]
            for window in range(1, repeats + 2)
        ]
    )[1:]
    for column, what in enumerate(("training", "with snapshots")):
        central, federated = times[:, 0, column], times[:, 1, column]
        ratios = central / federated
        print(
            f"{model}, {what}: centralised {len(records) / np.median(central):,.0f} records/s, "
            f"{clients} clients {len(records) / np.median(federated):,.0f}, ratio "
            f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=["cnn", "small_cnn"])
    parser.add_argument("--clients", type=int, default=10)
    parser.add_argument("--records", type=int, default=11_250, help="a window less its holdouts")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    torch.set_num_threads(1)
    random, rows = np.random.default_rng(0), options.records
    x = random.integers(256, size=(rows, *SCHEMA.shape), dtype=np.uint8)
    records = Batch(x, random.integers(20, size=rows), id=np.arange(rows))
    with tempfile.TemporaryDirectory() as scratch:
        for model in options.models:
            compare(model, options.clients, records, options.repeats, Path(scratch))


if __name__ == "__main__":
    main()
