"""Each objective's images a second, as a share of plain ERM's.

    python benchmarks/matching_speed.py [--model small_cnn] [--device cpu] [OBJECTIVE ...]

The records have the shape of Rotated MNIST, and random pixels: objects in five domains, 80 a step.
An epoch's time includes drawing its table. The objectives take their epochs in turn, and each is
compared with ERM's of the same turn. Every image that passes through the network counts, so MatchDG
and Hybrid have more in an epoch. They learn their table in a first epoch, which is not timed.
Hybrid trains on copies that are augmented once, as in the paper.
"""

import argparse
import statistics
import time
from collections.abc import Iterator

import numpy as np
import torch
from torch import nn

from privdrift.learners.networks.network import Network
from privdrift.learners.objectives.settings import ObjectiveSettings
from privdrift.learners.recipe import Recipe
from privdrift.learners.settings import LearnerSettings
from privdrift.learners.training.learner import TorchLearner
from privdrift.streams import Batch, Schema

SCHEMA = Schema(tuple("0123456789"), (28, 28, 1), sources=("15", "30", "45", "60", "75"))
COMPARED = ["random_match", "perfect_match", "matchdg", "hybrid", "irm", "csd"]


def records_of(objects: int) -> Batch:
    random, domains = np.random.default_rng(0), len(SCHEMA.sources)
    x = random.integers(256, size=(objects * domains, *SCHEMA.shape), dtype=np.uint8)
    match = np.arange(objects).repeat(domains)
    return Batch(x, match % 10, domain=np.tile(SCHEMA.sources, objects), match=match)


def speeds(name: str, records: Batch, options: argparse.Namespace) -> Iterator[float]:
    """Images a second in each epoch."""
    table = {"model": options.model, "device": options.device, "objective": name}
    table |= {"epochs": options.repeats + 1, "batch_size": 80, "optimiser": "nesterov"}
    table |= {"augment": "crop", "augment_once": True} if name == "hybrid" else {}
    phase_1 = {"match_epochs": 1} if name in ("matchdg", "hybrid") else {}
    recipe = Recipe(LearnerSettings(**table), objective=ObjectiveSettings(**phase_1))
    learner, sizes = TorchLearner(recipe, SCHEMA, b"key"), []

    def count(_: nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
        sizes.append(len(inputs[0]))

    network: Network = learner._network
    network.register_forward_pre_hook(count)
    # On one CPU thread the process's own time leaves other load out.
    clock = time.process_time if network.device.type == "cpu" else time.perf_counter
    epochs = learner.learn(records, 1, 1)
    next(epochs)
    while True:
        sizes.clear()
        start = clock()
        next(epochs)
        yield sum(sizes) / (clock() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("objectives", nargs="*", default=COMPARED)
    parser.add_argument("--model", default="small_cnn")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--objects", type=int, default=2000)
    parser.add_argument("--repeats", type=int, default=7)
    options = parser.parse_args()
    torch.set_num_threads(1)
    records = records_of(options.objects)
    sides = {name: speeds(name, records, options) for name in ["erm", *options.objectives]}
    turns = [{name: next(side) for name, side in sides.items()} for _ in range(options.repeats)]
    for name in sides:
        speed = statistics.median(turn[name] for turn in turns)
        ratios = [turn[name] / turn["erm"] for turn in turns]
        share = f"{statistics.median(ratios):.2f} of ERM ({min(ratios):.2f} to {max(ratios):.2f})"
        print(f"{name:14} {speed:9,.0f} images/s  {share}")


if __name__ == "__main__":
    main()
