"""Pneumonia in frontal chest X-rays from NIH, CheXpert and RSNA, each a domain."""

from ...dataset import Dataset, DataSettings
from ...errors import InputError
from .domain_stream import split_sizes
from .xray_sites import read_chexpert, read_nih, read_rsna
from .xray_stream import choose_sites, xray_dataset

READERS = {"nih": read_nih, "chexpert": read_chexpert, "rsna": read_rsna}
SIDE = 224
OVERLAP = (
    "RSNA's X-rays were drawn from NIH's under new names, so one patient may be in both domains."
)


def load(settings: DataSettings, seed: int) -> Dataset:
    domains = choose_sites(settings, tuple(READERS))
    if settings.path is None or not (root := settings.path.expanduser()).is_dir():
        raise InputError(
            f"{settings.path or 'data.path'} is not a folder. Get NIH, CheXpert and RSNA from "
            "their publishers, and set data.path to a folder that holds all three."
        )
    sites = {name: READERS[name](root) for name in domains.all}
    sizes = split_sizes(settings, train=800, validation=200, test=400)
    note = OVERLAP if {"nih", "rsna"} <= sites.keys() else ""
    return xray_dataset(settings, seed, domains, sites, sizes, settings.image_size or SIDE, note)
