"""A fixed embedding of images. It has no weights, so it cannot drift along with the model."""

import numpy as np

from ...streams.batch import Array

_SIDE = 32
_CHUNK = 128


def embed(images: Array) -> Array:
    """Colour and texture statistics of images shaped (rows, height, width, channels).

    >>> embed(np.zeros((5, 32, 32, 3), np.uint8)).shape
    (5, 75)
    """
    # Striding bounds the cost of large images; chunks keep the floats in the processor's cache.
    rows, columns = (-(-side // _SIDE) for side in images.shape[1:3])
    small = images[:, ::rows, ::columns]
    chunks = (small[start : start + _CHUNK] for start in range(0, len(small), _CHUNK))
    return np.concatenate([_statistics(chunk) for chunk in chunks])


def _statistics(images: Array) -> Array:
    planes = np.ascontiguousarray(np.moveaxis(images, 3, 0), dtype=np.float32)
    grey = planes.mean(axis=0)
    colours = [grey]
    if len(planes) >= 3:
        red, green, blue = planes[:3]
        colours += [red - green, red + green - 2 * blue]
    columns = []
    for plane in colours:
        whole, top, bottom, centre = _regions(plane)
        columns += [whole, top, bottom, centre, top - bottom, centre - whole]
        columns += _shape(plane)
    for step in (1, 2, 4):
        if min(grey.shape[1:]) <= step:
            break
        edges = np.abs(grey[:, step:] - grey[:, :-step])
        across, down = _regions(np.abs(grey[:, :, step:] - grey[:, :, :-step])), _regions(edges)
        diagonal = np.abs(grey[:, step:, step:] - grey[:, :-step, :-step]).mean(axis=(1, 2))
        whole, top, bottom, centre = across + down
        columns += [across[0], down[0], top, bottom, centre]
        # Ratios describe an image's layout whatever its contrast.
        columns += [_lean(across[0], down[0]), _lean(across[3], down[3])]
        columns += [_lean(top, bottom), _lean(centre, whole), _lean(diagonal, whole)]
        columns.append(_lean(edges.std(axis=(1, 2)), down[0]))
    return np.stack(columns, axis=1)


def _shape(plane: Array) -> list[Array]:
    """Spread, skew, tails, extremes, symmetries and fine grain of each image's values."""
    centred = plane - plane.mean(axis=(1, 2), keepdims=True)
    flat = centred.reshape(len(plane), -1)
    square = flat * flat
    spread = np.sqrt(square.mean(axis=1)) + 1e-6
    return [
        spread,
        (square * flat).mean(axis=1) / spread**3,
        np.abs(flat).mean(axis=1) / spread,
        flat.min(axis=1),
        flat.max(axis=1),
        (centred * centred[:, :, ::-1]).mean(axis=(1, 2)) / spread**2,
        (centred[:, :, ::2] * centred[:, ::-1, ::2]).mean(axis=(1, 2)) / spread**2,
        np.abs(np.diff(flat, axis=1)).sum(axis=1) / spread,
    ]


def _regions(plane: Array) -> Array:
    """Means over the whole, the top half, the bottom half and the centre."""
    _, height, width = plane.shape
    centre = plane[:, height // 4 : height - height // 4, width // 4 : width - width // 4]
    parts = (plane, plane[:, : (height + 1) // 2], plane[:, height // 2 :], centre)
    return np.stack([part.mean(axis=(1, 2)) for part in parts])


def _lean(one: Array, other: Array) -> Array:
    return (one - other) / (one + other + 1e-6)
