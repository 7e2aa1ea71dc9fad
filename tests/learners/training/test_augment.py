import numpy as np
import pytest
import torch
from torchvision.transforms import RandomResizedCrop

from privdrift.learners.training.augment import augment, augmented

KINDS = pytest.mark.parametrize("kind", ["shift_flip", "crop"])
IMAGES = np.random.default_rng(0).integers(256, size=(40, 16, 24, 3), dtype=np.uint8)


def seeded(images, kind, seed):
    torch.manual_seed(seed)
    return augment(images, kind)


def test_shift_flip_gives_each_shift_of_up_to_an_eighth_and_its_mirror_equally_often():
    padded = np.pad(IMAGES[0], ((2, 2), (3, 3), (0, 0)))
    shifts = [padded[down : down + 16, left : left + 24] for down in range(5) for left in range(7)]
    known = {each.tobytes(): n for n, each in enumerate(shifts + [s[:, ::-1] for s in shifts])}
    same = torch.tensor(IMAGES[:1]).expand(7000, -1, -1, -1)
    drawn = seeded(same, "shift_flip", 0).numpy()
    assert np.bincount([known[each.tobytes()] for each in drawn]) == pytest.approx(
        [100] * 70, abs=40
    )


def test_crops_are_distributed_as_torchvisions():
    # An image of its own coordinates shows the box that was cut.
    centres = (torch.arange(32) + 0.5) / 32
    ramps = torch.stack(torch.meshgrid(centres, centres, indexing="ij"), dim=2)
    torch.manual_seed(0)
    cut = augment(ramps.expand(1500, -1, -1, -1), "crop")
    near, far = cut[:, 8, 8], cut[:, 23, 23]
    height, width = ((far - near) * 32 / 15).T
    assert (width < 0).float().mean() == pytest.approx(0.5, abs=0.04)
    ours = torch.stack([*((near + far) / 2).T, height, width.abs()], dim=1)
    large = torch.empty(1, 1000, 1000)
    boxes = [RandomResizedCrop.get_params(large, [0.7, 1], [3 / 4, 4 / 3]) for _ in range(1500)]
    theirs = torch.tensor(boxes) / 1000
    theirs[:, :2] += theirs[:, 2:] / 2
    levels = torch.tensor([0.1, 0.5, 0.9])
    assert ours.quantile(levels, 0).numpy() == pytest.approx(theirs.quantile(levels, 0), abs=0.012)
    assert (ours[:, 2] * ours[:, 3]).min() > 0.699


@KINDS
def test_a_copy_depends_on_its_image_and_the_seed_alone(kind):
    copies = augmented(IMAGES, kind, 5)
    assert (copies.shape, copies.dtype) == (IMAGES.shape, np.uint8)
    assert np.array_equal(augmented(IMAGES[::-3], kind, 5), copies[::-3])
    assert np.array_equal(augmented(IMAGES[7:8], kind, 5), copies[7:8])
    assert (augmented(IMAGES, kind, 6) != copies).any(axis=(1, 2, 3)).mean() > 0.9
    assert augmented(IMAGES[:0], kind, 5).shape == IMAGES[:0].shape


@KINDS
def test_changing_one_image_of_a_step_changes_no_other(kind):
    changed = IMAGES.copy()
    changed[3] = 0
    one, other = (seeded(torch.tensor(x), kind, 1) for x in (IMAGES, changed))
    assert (one != other).flatten(1).any(dim=1).nonzero().tolist() == [[3]]
