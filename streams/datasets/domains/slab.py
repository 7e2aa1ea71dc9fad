"""Two features: a linear one that is easy but differs by domain, and slabs that are stable.

A domain is the share of points whose linear feature is noise. From Mahajan, Tople and Sharma, *The
Connection between Out-of-Distribution Generalization and Privacy of ML Models*.
"""

import numpy as np

from ...batch import Batch
from ...dataset import Dataset, DataSettings, Schema
from ...seeds import generator
from .domain_stream import Domains, choose_domains, domain_dataset, number_name, split_sizes

USUAL = Domains(("0", "0.1"), ("0.2", "0.9"))
SCHEMA = Schema(("0", "1"), (2,), ("x1", "x2"), raw=True)
_MARGIN = 0.1
_WIDTH = 0.8 / 7
_MOVED = 0.1
# The chance of each of the seven slabs, by label and by whether the point has been moved.
_ODD = (0, 1 / 4, 0, 1 / 2, 0, 1 / 4, 0)
_CHANCES = np.array(
    [
        [_ODD, (1 / 4, 0, 1 / 4, 0, 1 / 4, 0, 1 / 4)],
        [(1 / 16, 0, 7 / 16, 0, 7 / 16, 0, 1 / 16), _ODD],
    ]
)


def load(settings: DataSettings, seed: int) -> Dataset:
    domains = choose_domains(settings, USUAL, lambda text: number_name(text, 0, 1, "a noise level"))
    sizes = split_sizes(settings, train=1000, validation=250, test=1000)
    points = {
        (name, split): _draw(name, split, sizes[split], generator(seed, "slab", name, split))
        for name in domains.all
        for split in domains.splits(name)
    }
    return domain_dataset(
        settings,
        SCHEMA,
        domains,
        {part: len(batch) for part, batch in points.items()},
        lambda name, split, rows: points[name, split][rows],
    )


def _draw(domain: str, split: str, size: int, random: np.random.Generator) -> Batch:
    y = random.integers(2, size=size)
    noisy, moved = (
        random.permutation(size) < round(share * size) for share in (float(domain), _MOVED)
    )
    linear = (2 * y - 1) * random.uniform(_MARGIN, 1, size)
    x1 = np.where(noisy, random.uniform(-_MARGIN, _MARGIN, size), linear)
    slab = (random.random((size, 1)) >= _CHANCES.cumsum(axis=2)[y, moved.astype(int)]).sum(axis=1)
    x2 = -1 + slab * (_WIDTH + 2 * _MARGIN) + random.uniform(0, _WIDTH, size)
    return Batch(
        np.stack([x1, x2], axis=1),
        y,
        id=np.array([f"{domain}/{split}/{row}" for row in range(size)], object),
        match=np.array([f"{label}/{index}" for label, index in zip(y, slab, strict=True)], object),
    )
