"""The learner's steps against a textbook float32 DataLoader loop on the same device.

    python benchmarks/device_speed.py [--device cuda] [--batch 64 512] [--ways default compiled]

It needs only torch, torchvision and NumPy beside the source. With privdrift installed it also
times the audit's scoring. The images are random and CIFAR-sized: this measures speed, not accuracy.
`WAYS` has the keys of `[learner]` for each way to train; `streamed` is a window that does not fit
the device. On CUDA it first checks each model's graph against eager steps, and exits with 1 if they
differ.
"""

import argparse
import math
import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from itertools import product
from unittest.mock import patch

import numpy as np
import torch
from bare_learner import INSTALLED, BareLearner
from textbook import Textbook

from privdrift.learners.networks import architectures
from privdrift.learners.networks.device import choose_device, choose_precision

SHAPE, CLASSES = (32, 32, 3), 20
WAYS = {
    "default": {},
    "float32": {"precision": "float32"},
    "plain": {"channels_last": False},
    "plain-float32": {"channels_last": False, "precision": "float32"},
    "streamed": {},
    "compiled": {"compile": True},
}
GRAPHED = {
    f"graph-{way}".removesuffix("-default"): WAYS[way] | {"cuda_graph": True}
    for way in ("default", "float32", "plain", "plain-float32")
}
WAYS |= GRAPHED
MOST_APART = 0.01
"""Of the distance that training moves the weights. A missed step is several times that."""
Work = Callable[[], object]


def epoch_of(way: str, x: np.ndarray, y: np.ndarray, **settings: object) -> Work:
    learner = BareLearner(SHAPE, CLASSES, **settings, **WAYS[way])
    crowded = patch("privdrift.learners.training.feed.has_room", return_value=False)

    def epoch() -> float:
        """With the records' copy to the device, which the textbook's epoch also pays for."""
        with crowded if way == "streamed" else nullcontext():
            return learner.epoch(learner.feed(x, y))

    return epoch


@torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)
def apart(**settings: object) -> float:
    """How far a graph's weights and statistics end from eager ones, after steps of two sizes."""
    random = np.random.default_rng(1)
    x, y = random.integers(256, size=(762, *SHAPE), dtype=np.uint8), np.arange(762) % CLASSES

    def state(*, cuda_graph: bool, epochs: int) -> list[torch.Tensor]:
        learner = BareLearner(SHAPE, CLASSES, batch_size=64, cuda_graph=cuda_graph, **settings)
        for number in range(epochs):
            learner.epoch(learner.feed(x, y), number=number)
        kinds = learner.network.parameters(), learner.network.buffers()
        return [torch.cat([each.detach().flatten().float() for each in kind]) for kind in kinds]

    first, eager = (state(cuda_graph=False, epochs=epochs) for epochs in (0, 2))
    kinds = zip(first, eager, state(cuda_graph=True, epochs=2), strict=True)
    shares = [(own - end).norm() / (end - start).norm().clamp(1e-9) for start, end, own in kinds]
    return torch.stack(shares).max().item()


def scoring_of(name: str, x: np.ndarray, device: str) -> Work:
    from privdrift.learners.networks.scoring import TorchModel
    from privdrift.learners.recipe import Recipe
    from privdrift.learners.settings import LearnerSettings
    from privdrift.streams import Schema

    schema = Schema(tuple(map(str, range(CLASSES))), SHAPE)
    return partial(TorchModel(Recipe(LearnerSettings(model=name)), schema, device).scores, x)


def seconds(works: dict[str, Work], clock: Callable[[], float]) -> dict[str, tuple[float, float]]:
    """Of each one's first turn, and the best of three more. Each ends by reading the device."""
    times: dict[str, list[float]] = {name: [] for name in works}
    for _ in range(4):
        for name, work in works.items():
            start = clock()
            work()
            times[name].append(clock() - start)
    return {name: (first, min(later)) for name, (first, *later) in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--models", nargs="+", default=["cnn", "resnet18", "efficientnet_b0"])
    parser.add_argument("--batch", nargs="+", type=int, default=[64, 512])
    parser.add_argument("--ways", nargs="+", choices=WAYS)
    parser.add_argument("--records", type=int, default=11_250)
    options = parser.parse_args()
    device, count, random = choose_device(options.device), options.records, np.random.default_rng(0)
    x = random.integers(256, size=(count, *SHAPE), dtype=np.uint8)
    y = random.integers(CLASSES, size=count)
    alone = device.type == "cpu" and torch.get_num_threads() == 1
    clock = time.process_time if alone else time.perf_counter
    print(f"{device}, {choose_precision('auto', device)}, torch {torch.__version__}")
    if not options.ways:
        halved = choose_precision("auto", device) == torch.float16
        graphs = [way for way in GRAPHED if device.type == "cuda" and (not halved or "32" in way)]
        options.ways = [way for way in WAYS if way not in GRAPHED or way in graphs]
    for name, way in product(options.models, sorted(GRAPHED.keys() & options.ways)):
        eager = {key: value for key, value in WAYS[way].items() if key != "cuda_graph"}
        distance = apart(model=name, device=options.device, **eager)
        print(f"{name}, {way}: {distance:.2%} from the weights of eager steps", flush=True)
        if not distance <= MOST_APART:
            raise SystemExit("That is too far. Do not use learner.cuda_graph on this card.")
    for name in options.models:
        for size in options.batch:
            if "compiled" in options.ways:
                torch.compiler.reset()  # or torch would stop compiling after the eighth network
            settings = {"model": name, "batch_size": size, "device": options.device}
            works = {way: epoch_of(way, x, y, **settings) for way in options.ways}
            network = getattr(architectures, name)((3, *SHAPE[:2]), CLASSES)
            times = seconds(works | {"textbook": Textbook(network, size, device).open(x, y)}, clock)
            for way, (first, best) in times.items():
                step = 1000 * best / math.ceil(count / size)
                print(
                    f"{name}, batch {size}, {way}: {count / best:,.0f} records/s, "
                    f"{times['textbook'][1] / best:.2f}x, {step:.1f} ms a step, "
                    f"first epoch {first:.1f} s",
                    flush=True,
                )
        if INSTALLED:
            _, best = seconds({"": scoring_of(name, x, options.device)}, clock)[""]
            print(f"{name}, scoring: {count / best:,.0f} records/s", flush=True)


if __name__ == "__main__":
    main()
