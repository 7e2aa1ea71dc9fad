import gzip
import hashlib
import struct
import threading
from collections import Counter
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from PIL import Image

from privdrift.streams import Batch, DataSettings, InputError, RunError
from privdrift.streams.datasets import load_dataset
from privdrift.streams.transport.planner import lead_plan
from privdrift.streams.transport.replay import ReplaySettings, replay
from support.streams import bare_run

IMAGES = np.random.default_rng(0).integers(256, size=(400, 28, 28), dtype=np.uint8)
LABELS = (np.arange(400) % 10).astype(np.uint8)
NAMES = "train-images-idx3-ubyte", "train-labels-idx1-ubyte"
CSS = [
    *((255, 0, 0), (0, 0, 255), (0, 128, 0), (255, 165, 0), (255, 255, 0)),
    *((165, 42, 42), (255, 192, 203), (255, 0, 255), (128, 128, 0), (0, 255, 255)),
]


def idx(array):
    return struct.pack(f">{1 + array.ndim}I", 0x800 + array.ndim, *array.shape) + array.tobytes()


def write(folder, spell=str, pack=bytes):
    for name, array in zip(NAMES, (IMAGES, LABELS), strict=True):
        (folder / spell(name)).parent.mkdir(parents=True, exist_ok=True)
        (folder / spell(name)).write_bytes(pack(idx(array)))
    return folder


def load(path, name="rotated_mnist", seed=0, limit=100, **keys):
    return load_dataset(DataSettings(name=name, path=path, limit=limit, **keys), seed)


def whole(batches):
    return Batch.concat(list(batches()))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write(tmp_path_factory.mktemp("idx"))


@pytest.mark.parametrize("side", [28, 224])
def test_each_record_is_its_base_image_scaled_and_turned_as_torchvision_would(folder, side):
    from torchvision.transforms import functional

    dataset = load(folder, limit=3, image_size=side)
    assert dataset.schema.shape == (side, side, 1)
    for batch in (whole(dataset.records), whole(dataset.evaluation)):
        assert batch.y.tolist() == LABELS[batch.match.astype(int)].tolist()
        for x, base, angle in zip(batch.x, batch.match, batch.domain, strict=True):
            scaled = functional.resize(Image.fromarray(IMAGES[int(base)]), [side, side])
            assert np.array_equal(x[..., 0], functional.rotate(scaled, int(angle)))


def test_90_degrees_is_a_quarter_turn_counter_clockwise_of_its_match(folder):
    others = whole(load(folder).evaluation)
    upright, turned = (others[(others.domain == a) & (others.split == "test")] for a in ("0", "90"))
    assert upright.match.tolist() == turned.match.tolist()
    assert np.array_equal(np.rot90(upright.x, axes=(1, 2)), turned.x)


def test_splits_share_no_base_image_and_only_the_test_is_the_same_in_every_run(folder):
    def bases(seed):
        dataset = load(folder, seed=seed)
        others = whole(dataset.evaluation)
        found = {split: set(others.group[others.split == split]) for split in set(others.split)}
        assert found["train"] == set(whole(dataset.records).group)
        assert len(set.union(*found.values())) == 300
        return found

    first, second = bases(0), bases(1)
    assert [split for split in first if first[split] == second[split]] == ["test"]


def test_rotations_of_one_image_arrive_together_or_one_domain_after_another(folder):
    mixed = whole(load(folder, sources=[30, 45]).records)
    assert (mixed.domain.tolist(), mixed.cohort) == (["30", "45"] * 100, None)
    assert mixed.group[::2].tolist() == mixed.group[1::2].tolist() == mixed.match[::2].tolist()
    in_turn = whole(load(folder, sources=[45, 30], arrival="in_turn").records)
    assert in_turn.cohort.tolist() == in_turn.domain.tolist() == ["45"] * 100 + ["30"] * 100
    assert sorted(in_turn.content()) == sorted(mixed.content())


def test_seven_in_ten_images_have_their_class_colour_and_the_next_one_when_permuted(folder):
    grey, tinted = (whole(load(folder, n).evaluation) for n in ("rotated_mnist", "coloured_mnist"))
    plain = dict(zip(grey.id, grey.x, strict=True))
    flags = tinted.attributes["coloured"] == "yes"
    for x, y, name, split, flag in zip(
        tinted.x, tinted.y, tinted.id, tinted.split, flags, strict=True
    ):
        colour = CSS[(y + (split == "permuted")) % 10] if flag else (255, 255, 255)
        expected = plain[name.removesuffix("/permuted")] * (np.array(colour) / 255)
        assert abs(x - expected).max() <= 0.5
    assert flags.mean() == pytest.approx(0.7, abs=0.04)
    assert Counter(tinted.domain[tinted.split == "permuted"]) == {"0": 100, "90": 100}
    first, second = (flags[(tinted.domain == a) & (tinted.split == "test")] for a in ("0", "90"))
    assert np.mean(first == second) == pytest.approx(0.7**2 + 0.3**2, abs=0.15)


def test_images_of_the_papers_size_fit_the_messages_and_keep_their_colours(folder, tmp_path):
    small, large = (
        load(folder, "coloured_mnist", limit=8, test_size=1, targets=[0], image_size=side)
        for side in (28, 224)
    )
    run = bare_run(tmp_path)
    with run.connect() as stream:
        replay(stream, large, ReplaySettings())
        ((_, window),) = lead_plan(stream, run.window, 1)
    assert window.x.shape == (40, 224, 224, 3)
    sent, cheap = (
        dict(zip(b.id, b.attributes["coloured"], strict=True))
        for b in (window, whole(small.records))
    )
    assert sent == cheap


@pytest.mark.parametrize(
    ("spell", "pack"),
    [
        ("{}.gz".format, gzip.compress),
        ("{}.gz".format, bytes),
        ("FashionMNIST/raw/{}".format, bytes),
        (lambda name: name.replace("-idx", ".idx"), bytes),
        ("{0}/{0}".format, bytes),
    ],
)
def test_files_read_alike_however_they_were_unpacked(folder, tmp_path, spell, pack):
    found = whole(load(write(tmp_path, spell, pack), "rotated_fashion", limit=5).records)
    assert np.array_equal(found.x, whole(load(folder, limit=5).records).x)


def test_fashion_is_not_taken_from_torchvisions_folder_of_digits(tmp_path):
    with pytest.raises(InputError, match="no file train-images"):
        load(write(tmp_path, "MNIST/raw/{}".format), "rotated_fashion")


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        (0, b"", "damaged"),
        (0, idx(IMAGES)[:-1], "does not hold the 400 records"),
        (0, idx(IMAGES) + b"x", "does not hold the 400 records"),
        (0, gzip.compress(idx(IMAGES))[:-5], "damaged"),
        (0, idx(IMAGES[:, :20]), "not an IDX file of 28 × 28 images"),
        (0, b"<html>Not found</html>", "not an IDX file"),
        (0, struct.pack(">4I", 0x803, 2**31, 28, 28), "over 1,000,000"),
        (1, idx(LABELS[:-1]), "400 images but 399 labels"),
        (1, idx(LABELS + 1), "the label 10"),
    ],
    ids=range(9),
)
def test_a_damaged_or_foreign_file_is_refused(tmp_path, file, content, message):
    (write(tmp_path) / NAMES[file]).write_bytes(content)
    with pytest.raises(InputError, match=rf"{message}.*Set data\.path"):
        load(tmp_path)


def test_too_few_images_for_disjoint_splits_are_refused(folder):
    with pytest.raises(InputError, match="need 4,400 different images, but the files have 400"):
        load(folder, limit=None)


def test_a_download_tries_each_mirror_is_checked_and_then_kept(folder, tmp_path, monkeypatch):
    from torchvision.datasets import MNIST

    served = write(tmp_path / "served", "{}.gz".format, gzip.compress)
    sums = [(file.name, hashlib.md5(file.read_bytes()).hexdigest()) for file in served.iterdir()]
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(MNIST, "mirrors", [f"{url}/gone/", f"{url}/served/"])
        with pytest.raises(RunError, match=r"cannot download MNIST.*404.*corrupted"):
            load(None)
        monkeypatch.setattr(MNIST, "resources", sums)
        assert load(None).size == 500
        server.shutdown()
    assert np.array_equal(whole(load(None).records).x, whole(load(folder).records).x)


def test_real_mnist_has_the_papers_numbers_and_its_published_mean(real_data):
    dataset = load(real_data / "mnist", limit=None)
    records, others = whole(dataset.records), whole(dataset.evaluation)
    assert Counter(records.domain) == dict.fromkeys(["15", "30", "45", "60", "75"], 2000)
    assert Counter(others.split) == {"validation": 5 * 400, "test": 7 * 2000, "train": 2 * 2000}
    assert others.x[others.domain == "0"].mean() / 255 == pytest.approx(0.1307, abs=0.003)
