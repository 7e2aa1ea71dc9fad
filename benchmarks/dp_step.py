"""A DP step against the loop of Opacus's `PrivacyEngine`, on the same model and records.

    python benchmarks/dp_step.py [--models small_cnn resnet18] [--batch 128] [--device cuda]

Opacus is timed in its default mode and with ghost clipping, and the faster one counts. All sides
sample at the same rate, clip each record, and step with Adam. They take turns, and on the CPU
they are timed by the process's own clock.
"""

import argparse
import statistics
import time
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from opacus import PrivacyEngine
from torch.utils.data import DataLoader, TensorDataset

from privdrift.learners.interfaces import NO_RUN
from privdrift.learners.networks.network import build_network
from privdrift.learners.private.settings import DpSettings
from privdrift.learners.recipe import Recipe
from privdrift.learners.settings import LearnerSettings
from privdrift.learners.training.descent import build_descent
from privdrift.learners.training.optimisers import build_optimiser
from privdrift.streams import Batch, Schema

SCHEMA = Schema(tuple(map(str, range(20))), (32, 32, 3))
Pass = Callable[[], object]


def ours(recipe: Recipe, records: Batch) -> Pass:
    network = build_network(recipe, SCHEMA).to(recipe.learner.device)
    optimiser = build_optimiser(recipe.learner, network)
    descent = build_descent(recipe, network, optimiser, b"key", NO_RUN)
    return partial(descent.open(records, 1, 1), 1)


def engine(recipe: Recipe, records: Batch, batch: int, mode: str) -> Pass:
    device = recipe.learner.device
    # Opacus's rule for convolutions takes the plain layout for granted.
    model = build_network(recipe, SCHEMA).body.to(device, memory_format=torch.contiguous_format)
    x = torch.tensor(records.x).permute(0, 3, 1, 2).contiguous() / 128 - 1
    criterion = torch.nn.CrossEntropyLoss()
    model, optimiser, *wrapped, loader = PrivacyEngine(accountant="rdp").make_private(
        module=model,
        optimizer=build_optimiser(recipe.learner, model),
        criterion=criterion,
        data_loader=DataLoader(TensorDataset(x, torch.tensor(records.y)), batch),
        noise_multiplier=1.0,
        max_grad_norm=1.0,
        grad_sample_mode=mode,
    )
    criterion = wrapped[0] if wrapped else criterion

    def run() -> None:
        for inputs, labels in loader:
            optimiser.zero_grad()
            criterion(model(inputs.to(device)), labels.to(device)).backward()
            optimiser.step()

    return run


def seconds(run: Pass, device: str) -> float:
    clock = time.process_time if device == "cpu" else time.perf_counter
    start = clock()
    run()
    if device != "cpu":
        torch.accelerator.synchronize()
    return clock() - start


def compare(model: str, options: argparse.Namespace) -> None:
    count, random = options.batch * options.steps, np.random.default_rng(0)
    images = random.integers(256, size=(count, *SCHEMA.shape), dtype=np.uint8)
    records = Batch(images, random.integers(20, size=count), id=np.arange(count))
    learner = LearnerSettings(model=model, device=options.device, batch_size=options.portion)
    recipe = Recipe(learner, dp=DpSettings(noise=1.0, rate=1 / options.steps))
    sides = {"privdrift": ours(recipe, records)}
    sides |= {mode: engine(recipe, records, options.batch, mode) for mode in options.modes}
    turns = [
        {name: seconds(run, options.device) for name, run in sides.items()}
        for _ in range(1 + options.repeats)
    ][1:]
    speeds = {name: count / statistics.median(turn[name] for turn in turns) for name in sides}
    ratios = [min(turn[mode] for mode in options.modes) / turn["privdrift"] for turn in turns]
    print(
        f"{model}: {', '.join(f'{name} {speed:,.0f}' for name, speed in speeds.items())} records/s."
        f" privdrift / Opacus's faster mode: {statistics.median(ratios):.2f} "
        f"({min(ratios):.2f} to {max(ratios):.2f})",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=["mlp", "small_cnn", "cnn"])
    parser.add_argument("--modes", nargs="+", default=["hooks", "ghost"], help="Opacus's")
    parser.add_argument("--batch", type=int, default=128, help="records expected in a step")
    parser.add_argument("--portion", type=int, default=64, help="learner.batch_size")
    parser.add_argument("--steps", type=int, default=8)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    warnings.simplefilter("ignore", UserWarning)  # Opacus's, about its generator and its hooks
    for model in options.models:
        compare(model, options)


if __name__ == "__main__":
    main()
