"""Chest X-rays of three sites as a domain stream: balanced splits, and the spurious shift."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from ...batch import Array, Batch
from ...dataset import Dataset, DataSettings, Schema
from ...errors import InputError
from ...seeds import generator
from .domain_stream import Domains, choose_domains, domain_dataset

CLASSES = ("no pneumonia", "pneumonia")


@dataclass(frozen=True, slots=True)
class Xray:
    name: str
    patient: str
    label: int


@dataclass(frozen=True)
class Site:
    xrays: Sequence[Xray]
    read: Callable[[str], Image.Image]
    """The grey image of that name."""
    shift: float
    """What a source's healthy images lose at the bottom, as a share of their shorter side."""
    note: str = ""


def choose_sites(settings: DataSettings, names: tuple[str, ...]) -> Domains:
    """Whatever is not named on one side is on the other. The usual target is the last."""

    def spell(text: str) -> str:
        for name in names:
            if name.lower() == text.strip().lower():
                return name
        raise ValueError(f"one of {', '.join(names)}")

    named = settings.sources or settings.targets
    usual = Domains(names, names) if named else Domains(names[:-1], names[-1:])
    return choose_domains(settings, usual, spell)


def xray_dataset(
    settings: DataSettings,
    seed: int,
    domains: Domains,
    sites: Mapping[str, Site],
    sizes: Mapping[str, int],
    side: int,
    note: str,
) -> Dataset:
    dealt = {name: _deal(name, sites[name].xrays, sizes, seed) for name in domains.all}

    def read(name: str, split: str, rows: slice) -> Batch:
        site, xrays = sites[name], dealt[name][split][rows]
        shifts = (site.shift if name in domains.sources else 0, 0)
        grey = np.stack([_pixels(site.read(x.name), shifts[x.label], side) for x in xrays])
        return Batch(
            grey[..., None].repeat(3, axis=-1),
            np.array([xray.label for xray in xrays]),
            id=np.array([f"{name}/{xray.name}" for xray in xrays], object),
            group=np.array([f"{name}/{xray.patient}" for xray in xrays], object),
        )

    counts = {(name, s): len(dealt[name][s]) for name in domains.all for s in domains.splits(name)}
    note = " ".join(filter(None, (note, *(sites[name].note for name in domains.all))))
    return domain_dataset(settings, Schema(CLASSES, (side, side, 3)), domains, counts, read, note)


def _deal(
    site: str, xrays: Sequence[Xray], sizes: Mapping[str, int], seed: int
) -> dict[str, list[Xray]]:
    """As many of each class in every split, from as many patients as there are."""
    if min(sizes.values()) < 2:
        raise InputError("a split needs an X-ray of each class. Raise data.limit or .test_size.")
    random = generator(seed, "x-rays", site)
    ordered = sorted(xrays, key=lambda xray: xray.name)
    shuffled = [ordered[at] for at in random.permutation(len(ordered))]
    split_of = _splits_of_patients(shuffled, sizes, random)
    seen: Counter[str] = Counter()
    ranked: dict[tuple[str, int], list[tuple[int, Xray]]] = defaultdict(list)
    for xray in sorted(shuffled, key=lambda xray: -xray.label):  # the rare class chooses first
        seen[xray.patient] += 1
        ranked[split_of[xray.patient], xray.label].append((seen[xray.patient], xray))
    dealt = {}
    for split, size in sizes.items():
        chosen = []
        for label, title in enumerate(CLASSES):
            found = sorted(ranked[split, label], key=lambda pair: pair[0])
            if len(found) < size // 2:
                raise InputError(
                    f"the {split} split of {site} needs {size // 2:,} X-rays with {title}, but its "
                    f"patients have {len(found):,}. Complete the data, or lower data.limit and "
                    "data.test_size."
                )
            chosen += [xray for _, xray in found[: size // 2]]
        dealt[split] = [chosen[at] for at in random.permutation(len(chosen))]
    return dealt


def _splits_of_patients(
    xrays: Sequence[Xray], sizes: Mapping[str, int], random: np.random.Generator
) -> dict[str, str]:
    """The patients who ever had pneumonia, and the others, are each dealt in the splits' ratio."""
    ill = {xray.patient for xray in xrays if xray.label}
    halves, split_of = np.cumsum([size // 2 for size in sizes.values()]), {}
    for patients in (ill, {xray.patient for xray in xrays} - ill):
        cuts = halves[:-1] * len(patients) // halves[-1]
        shares = np.split(random.permutation(np.array(sorted(patients), object)), cuts)
        for split, share in zip(sizes, shares, strict=True):
            split_of |= dict.fromkeys(share, split)
    return split_of


def _pixels(image: Image.Image, shift: float, side: int) -> Array:
    # Moving the image down and cropping the empty band is the same as cutting its bottom off.
    kept = image.crop((0, 0, image.width, image.height - round(shift * min(image.size))))
    return np.asarray(kept.resize((side, side), Image.Resampling.BILINEAR))
