"""The built-in data sets."""

from ..dataset import Dataset, DataSettings
from ..errors import InputError
from ..registry import resolve
from .keys import KEYS, refuse_other_keys

DATASETS = {
    "cifar20": f"{__name__}.cifar.partitions:load",
    "digits": f"{__name__}.digits:load",
    "file": f"{__name__}.own.file:load",
    "slab": f"{__name__}.domains.slab:load",
    "rotated_mnist": f"{__name__}.domains.rotated:mnist",
    "rotated_fashion": f"{__name__}.domains.rotated:fashion",
    "coloured_mnist": f"{__name__}.domains.rotated:coloured",
    "chestxray": f"{__name__}.domains.chestxray:load",
    "pneumoniamnist": f"{__name__}.domains.pneumoniamnist:load",
}


def load_dataset(settings: DataSettings, seed: int) -> Dataset:
    if settings.name in KEYS:
        refuse_other_keys(settings, KEYS[settings.name], f"the data set {settings.name!r}")
    dataset = resolve(settings.name, DATASETS, "data set")(settings, seed)
    if not isinstance(dataset, Dataset):
        raise InputError(
            f"the loader {settings.name!r} returned a {type(dataset).__name__}. It must return a "
            "privdrift.streams.Dataset."
        )
    if dataset.schema.task != settings.task:
        raise InputError(
            f"the data set {settings.name!r} is for the task {dataset.schema.task}, but data.task "
            f"is {settings.task}. Set it alike."
        )
    return dataset
