"""A stand-in for ChestXray that needs no registration: one hospital's X-rays as three sites.

The images are PneumoniaMNIST (Kermany et al., 2018; Yang et al., *MedMNIST v2*, 2023; CC BY 4.0).
"""

import zipfile
from pathlib import Path

import numpy as np
from PIL import Image

from ...batch import Array, Batch
from ...dataset import Dataset, DataSettings
from ...errors import InputError
from ...seeds import generator
from ...tables.npz import array_header
from .domain_stream import split_sizes
from .xray_stream import Site, Xray, choose_sites, xray_dataset

SHIFTS = {"A": 45 / 224, "B": 35 / 224, "C": 15 / 224}
"""The paper's rows for NIH, CheXpert and RSNA, as shares of its image size."""
NOTE = (
    "This is a stand-in for ChestXray. The X-rays are PneumoniaMNIST's, from one hospital, and "
    "were dealt at random into three sites that differ only in the injected shift. It cannot "
    "reproduce results on NIH, CheXpert and RSNA. It names no patients, so the unit is the image."
)
_SPLITS = ("train", "val", "test")
_LARGEST = 1 << 30
_SITE_SEED = 0
"""An X-ray has the same site in every run."""


def load(settings: DataSettings, seed: int) -> Dataset:
    domains = choose_sites(settings, tuple(SHIFTS))
    images, labels = _read(settings.path)
    # Named by their content, so that copies cannot land in two splits.
    names, rows = np.unique(Batch(images, labels).content(), return_index=True)
    row_of = dict(zip(names, rows, strict=True))
    order = generator(_SITE_SEED, "sites").permutation(len(names))
    order = order[np.argsort(labels[rows[order]], kind="stable")]
    xrays = [Xray(name, name, int(labels[row_of[name]])) for name in names[order]]
    sites = {
        site: Site(xrays[at :: len(SHIFTS)], lambda n: Image.fromarray(images[row_of[n]]), shift)
        for at, (site, shift) in enumerate(SHIFTS.items())
    }
    # The paper's 4:1:2, as far as a third of the healthy X-rays goes.
    sizes = split_sizes(settings, train=600, validation=150, test=300)
    side = settings.image_size or images.shape[1]
    return xray_dataset(settings, seed, domains, sites, sizes, side, NOTE)


def _read(path: Path | None) -> tuple[Array, Array]:
    try:
        file = _find(path)
        with zipfile.ZipFile(file) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > _LARGEST:
                raise ValueError("it unpacks to over 1 GB")
            images = np.concatenate([_array(archive, f"{split}_images") for split in _SPLITS])
            labels = np.concatenate([_array(archive, f"{s}_labels") for s in _SPLITS]).ravel()
        if images.dtype != np.uint8 or images.ndim != 3 or images.shape[1] != images.shape[2]:
            raise ValueError("its images are not square, grey and of 8 bits")
        if len(labels) != len(images) or not np.isin(labels, (0, 1)).all():
            raise ValueError("it does not label each image 0 or 1")
    except Exception as error:  # A damaged archive or array header can raise nearly anything.
        raise InputError(
            f"cannot read PneumoniaMNIST{f' from {path}' if path else ''}: {error}. Set data.path "
            "to MedMNIST's pneumoniamnist.npz."
        ) from error
    return images, labels.astype(np.int64)


def _array(archive: zipfile.ZipFile, name: str) -> Array:
    """`numpy.load` would allocate whatever shape the header claims."""
    with archive.open(f"{name}.npy") as stream:
        shape, column_major, dtype = array_header(stream)
        if dtype.hasobject:
            raise ValueError(f"{name} is a pickle, which is never loaded")
        values = np.frombuffer(stream.read(), dtype)
        return values.reshape(shape, order="F" if column_major else "C")


def _find(path: Path | None) -> Path:
    if path is None:
        raise ValueError("it is not downloaded for you")
    if not (path := path.expanduser()).is_dir():
        return path
    files = sorted(path.glob("pneumoniamnist*.npz"))
    if len(files) != 1:
        raise ValueError(f"the folder has {len(files)} files named pneumoniamnist*.npz")
    return files[0]
