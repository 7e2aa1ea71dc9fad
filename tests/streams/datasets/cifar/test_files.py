import hashlib
import pickle
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from privdrift.streams import Batch, InputError, RunError
from privdrift.streams.dataset import DataSettings, Schema
from privdrift.streams.datasets.cifar import partitions
from support import cifar

LAYOUTS = {
    "python": cifar.write_python,
    "python parent": lambda folder: cifar.write_python(folder).parent,
    "python archive": lambda folder: cifar.pack(cifar.write_python(folder)),
    "binary": cifar.write_binary,
    "binary archive": lambda folder: cifar.pack(cifar.write_binary(folder)),
    "parquet": cifar.write_parquet,
    "parquet without names": partial(cifar.write_parquet, named=False),
}
SHARD = "train-00001-of-00002.parquet"


def load(path):
    return partitions.load(DataSettings(path=path), 0)


def stream(path):
    batch = Batch.concat(list(load(path).records()))
    return list(zip(batch.id, batch.cohort, batch.content(), strict=True))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_back_the_images_and_labels_written(tmp_path, layout):
    dataset = load(LAYOUTS[layout](tmp_path))
    assert dataset.schema == Schema(tuple(cifar.COARSE_NAMES), (32, 32, 3))
    for split, part in (("train", dataset.records), ("test", dataset.evaluation)):
        batch = Batch.concat(list(part()))
        images, fine, coarse, _ = cifar.records(split)
        found = zip(map(bytes, batch.x), batch.attributes["fine_class"], batch.y, strict=True)
        written = zip(map(bytes, images), np.array(cifar.FINE_NAMES)[fine], coarse, strict=True)
        assert sorted(found) == sorted(written)
        assert len(set(batch.id)) == len(images)


def test_the_test_archive_is_what_torchvision_would_read(tmp_path):
    entry = pickle.loads((cifar.write_python(tmp_path) / "test").read_bytes(), encoding="latin1")
    images = entry["data"].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
    assert np.array_equal(images, cifar.records("test")[0])


def test_the_archive_and_parquet_in_another_row_order_give_one_stream(tmp_path):
    assert stream(cifar.write_python(tmp_path)) == stream(cifar.write_parquet(tmp_path))


def test_ids_without_file_names_do_not_depend_on_the_row(tmp_path_factory):
    first, second = (
        stream(cifar.write_parquet(tmp_path_factory.mktemp("cifar"), named=False, shuffle=seed))
        for seed in (0, 1)
    )
    assert first == second


@pytest.mark.parametrize(
    ("layout", "file"),
    [
        ("python", "train"),
        ("python", "meta"),
        ("python archive", ""),
        ("binary", "test.bin"),
        ("parquet", SHARD),
    ],
)
def test_a_truncated_empty_foreign_or_missing_file_is_refused(tmp_path, layout, file):
    path = LAYOUTS[layout](tmp_path)
    whole = (path / file).read_bytes()
    for content in (whole[:-3], whole[: len(whole) // 2 + 1], b"", b"a,b\n1,2\n", None):
        (path / file).unlink() if content is None else (path / file).write_bytes(content)
        with pytest.raises(InputError, match=r"Set data\.path") as caught:
            load(path)
        assert str(path) in str(caught.value)


def test_a_changed_byte_in_an_archive_is_noticed(tmp_path):
    archive = cifar.pack(cifar.write_python(tmp_path))
    content = bytearray(archive.read_bytes())
    content[len(content) // 2] ^= 1
    archive.write_bytes(content)
    with pytest.raises(InputError, match="CRC"):
        load(archive)


def test_an_empty_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="none of its files"):
        load(tmp_path)


def test_a_pickle_that_would_run_code_is_refused_unrun(tmp_path):
    folder, mark = cifar.write_python(tmp_path), tmp_path / "mark"
    (folder / "meta").write_bytes(b"cos\nmkdir\n(V%b\ntR." % bytes(mark))
    with pytest.raises(InputError, match=r"asks to run os\.mkdir"):
        load(folder)
    assert not mark.exists()


def replace(table, name, values):
    return table.set_column(table.column_names.index(name), name, pa.array(values))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.drop_columns("coarse_label"), "no column 'coarse_label'"),
        (lambda t: t.replace_schema_metadata(), "does not name the classes"),
        (lambda t: t.slice(0, 0), "missing"),
        (lambda t: replace(t, "fine_label", [None] + [1] * 399), "missing"),
        (lambda t: replace(t, "fine_label", [100] * 400), "20 superclasses of 5"),
        (lambda t: replace(t, "img", [b"x"] * 400), "no field 'bytes'"),
        (
            lambda t: replace(t, "img", [{"bytes": cifar.png(np.zeros((28, 28), "u1"))}] * 400),
            f"{SHARD}: row 400 is not a whole 32×32",
        ),
    ],
)
def test_parquet_of_another_kind_is_refused(tmp_path, change, message):
    file = cifar.write_parquet(tmp_path) / SHARD
    pq.write_table(change(pq.read_table(file)), file)
    with pytest.raises(InputError, match=message):
        load(file.parent)


def test_a_download_is_checked_and_then_kept(tmp_path, monkeypatch):
    from torchvision.datasets import CIFAR100

    archive = cifar.pack(cifar.write_python(tmp_path))
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        url = f"http://127.0.0.1:{server.server_port}/{archive.name}"
        monkeypatch.setattr(CIFAR100, "url", url)
        with pytest.raises(RunError, match=r"cannot download.*corrupted"):
            load(None)
        monkeypatch.setattr(CIFAR100, "tgz_md5", hashlib.md5(archive.read_bytes()).hexdigest())
        assert load(None).size == 800
        server.shutdown()
    assert stream(None) == stream(archive)
