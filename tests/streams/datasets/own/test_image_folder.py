import numpy as np
import pytest
from PIL import ExifTags, Image

from privdrift.streams import Batch, DataSettings, InputError, Rejected
from privdrift.streams.datasets import load_dataset


def save(root, name, image=None, **options):
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    (image or Image.new("L", (12, 10), 7)).save(root / name, **options)


def read(root, seed=0, **settings):
    dataset = load_dataset(DataSettings(name="file", path=root, **settings), seed)
    items = list(dataset.records())
    batch = Batch.concat([item for item in items if isinstance(item, Batch)])
    return dataset.schema, batch, [item for item in items if isinstance(item, Rejected)]


def test_folders_are_classes_and_the_seed_shuffles_them(tmp_path):
    for number in range(40):
        save(tmp_path, f"{('cat', 'dog/pups')[number // 20]}/{number}.PNG")
    for stray in (".DS_Store", "cat/.DS_Store", "cat/._1.png", "dog/Thumbs.db", "notes.txt"):
        (tmp_path / stray).write_text("stray")
    save(tmp_path, ".ipynb_checkpoints/1.png")
    (tmp_path / "cat/loop").symlink_to(tmp_path)
    schema, batch, rejected = read(tmp_path)
    assert (schema.classes, batch.x.shape, rejected) == (("cat", "dog"), (40, 10, 12, 1), [])
    assert [schema.classes[y] for y in batch.y] == [name[:3] for name in batch.id]
    assert np.count_nonzero(np.diff(batch.y)) > 10
    assert list(read(tmp_path)[1].id) == list(batch.id) != list(read(tmp_path, seed=1)[1].id)


def test_any_size_mode_or_rotation_gives_the_picture_that_a_viewer_shows(tmp_path):
    upright = Image.new("RGB", (100, 100), "white")
    upright.paste((128, 128, 128), (0, 0, 100, 50))
    clear = Image.new("RGBA", (80, 80), (0, 0, 0, 0))
    clear.paste((128, 128, 128, 255), (0, 0, 80, 40))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    save(tmp_path, "a/turned.jpg", upright.rotate(90), exif=exif)
    save(tmp_path, "a/wide.jpg", upright.resize((900, 300)).convert("CMYK"))
    save(tmp_path, "a/clear.png", clear)
    save(tmp_path, "b/palette.gif", upright)
    save(tmp_path, "b/deep.png", Image.fromarray(np.asarray(upright, np.uint16)[..., 0] * 257))
    _, batch, _ = read(tmp_path, image_size=16)
    assert batch.x.shape == (5, 16, 16, 3)
    np.testing.assert_allclose(batch.x[:, :6], 128, atol=3)
    np.testing.assert_allclose(batch.x[:, 10:], 255, atol=3)


def test_a_broken_or_huge_image_costs_only_itself(tmp_path):
    save(tmp_path, "a/1.png")
    save(tmp_path, "b/1.png")
    (tmp_path / "b/cut.png").write_bytes((tmp_path / "a/1.png").read_bytes()[:50])
    (tmp_path / "b/empty.jpg").touch()
    save(tmp_path, "b/huge.png", Image.new("1", (8001, 8000)))
    _, batch, rejected = read(tmp_path)
    reasons = {r.place.rpartition("/")[2]: r.reason for r in rejected}
    assert (len(batch), set(reasons)) == (2, {"cut.png", "empty.jpg", "huge.png"})
    assert "limit of 64,000,000" in reasons["huge.png"]


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["test/a/1.png", "train/a/1.png"], "splits, not classes.*train"),
        (["1.png", "a/1.png"], "1 folders"),
    ],
)
def test_folders_that_are_not_classes_are_refused(tmp_path, names, cause):
    for name in names:
        save(tmp_path, name)
    with pytest.raises(InputError, match=cause):
        read(tmp_path)
