"""The built-in data sets."""

from ..dataset import Dataset, DataSettings
from ..errors import InputError
from ..registry import resolve

DATASETS = {
    "cifar20": f"{__name__}.cifar20:load",
    "digits": f"{__name__}.digits:load",
    "file": f"{__name__}.file:load",
}


def load_dataset(settings: DataSettings, seed: int) -> Dataset:
    dataset = resolve(settings.name, DATASETS, "data set")(settings, seed)
    if not isinstance(dataset, Dataset):
        raise InputError(
            f"the loader {settings.name!r} returned a {type(dataset).__name__}. It must return a "
            "privdrift.streams.Dataset."
        )
    return dataset
