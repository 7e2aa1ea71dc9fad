"""Each parser of users' bytes, with a sound sample for it."""

import os
from types import SimpleNamespace

import numpy as np
from fuzz import erasure_targets, model_targets, stored_targets
from fuzz import samples as s
from fuzz.target import Target

from privdrift.cli.commands import trainer
from privdrift.cli.config import loading
from privdrift.dashboards.addresses import web_address
from privdrift.dashboards.errors import SettingError
from privdrift.monitor import Endpoint
from privdrift.monitor.score_file.reader import read_score_file
from privdrift.streams import DataSettings, InputError, RunError
from privdrift.streams.datasets import load_dataset
from privdrift.streams.datasets.cifar.archive import read_archive
from privdrift.streams.datasets.cifar.parquet import read_parquet
from privdrift.streams.datasets.domains import pneumoniamnist
from privdrift.streams.datasets.domains.mnist_files import read_mnist
from privdrift.streams.datasets.domains.xray_sites import read_chexpert, read_nih, read_rsna
from privdrift.streams.datasets.own.image_files import FAULTS, read_image
from privdrift.streams.erasure.erase import erase_from_letters
from privdrift.streams.erasure.owners import WantedUnits
from privdrift.streams.holdout import Holdout, HoldoutSettings
from privdrift.streams.ingest import gate
from privdrift.streams.ingest.infer_layout import layout_of
from privdrift.streams.ingest.json_messages import fields_of
from privdrift.streams.ingest.triage import sort_messages
from privdrift.streams.transport import wire


def records(path, **keys):
    return list(load_dataset(DataSettings(name="file", path=path, **keys), 0).records())


def table(path):
    return records(path, label="y", id="id", time="t")


def arrays(path):
    return records(path, label="y")


def photos(path):
    return records(path.parent, label="y", domain="site")


def picture(path):
    """A folder makes a dead letter of any of `FAULTS`."""
    return read_image(path, "RGB", enough=16)


def topic(path):
    messages = [
        SimpleNamespace(topic="t", partition=0, offset=at, key=None, headers=[], value=value)
        for at, value in enumerate(path.read_bytes().split(b"\n"))
    ]
    rows = [row for row in map(fields_of, messages) if isinstance(row, dict)]
    settings = DataSettings(name="topic", topic="t", label="y", id="id", time="t")
    layout = layout_of(rows, settings, as_stated=False)
    return sort_messages(messages, layout, 10, Holdout(b"key", HoldoutSettings()))


def site(read):
    def read_all(path):
        found = read(path.parents[path.suffix == ".dcm"])
        return [found.read(xray.name) for xray in found.xrays]

    return read_all


def mnist(path):
    return read_mnist("MNIST", path.parent)


def cifar_folder(path):
    return [split.images(np.arange(len(split.ids))) for split in read_archive(path.parent)]


def message(path):
    return wire.decode(path.read_bytes(), "offset 0")


def erased(path):
    return erase_from_letters(path, WantedUnits(["2"], "id"))


def gate_mark(path):
    headers = [(gate.HEADER, path.read_bytes())]
    return gate._source_offset(
        SimpleNamespace(topic="t", partition=0, offset=0, headers=headers), "5f3a"
    )


def argument(path):
    """As Python gets it from the command line, which cannot hold a zero byte."""
    return os.fsdecode(path.read_bytes().replace(b"\0", b""))


BOOK, SHEET = s.workbook(), "xl/worksheets/sheet1.xml"
PNG, DICOM, GREY = s.image("PNG"), s.dicom(), s.npy(s.PIXELS.T)
NUMBERS, WORDS = s.npy(np.arange(8.0).reshape(2, 4).T / 3), s.npy(np.array(["a", "b", "a", "é"]))
PHOTOS = {"0.png": PNG, "1.png": PNG, "2.png": PNG, "metadata.csv": s.METADATA}
IDX, IDX_LABELS = "train-images-idx3-ubyte", {"train-labels-idx1-ubyte": s.IDX_LABELS}
RSNA = {"stage_2_train_labels.csv": s.RSNA, "stage_2_train_images/a.dcm": DICOM}

TARGETS = {
    "csv": Target(s.CSV, table),
    "csv-european": Target(s.EUROPEAN.encode(), table),
    "csv-utf16": Target(s.EUROPEAN.encode("utf-16"), table),
    "csv-gzip": Target(s.zipped(s.CSV), table),
    "json-lines": Target(s.JSON_LINES, table),
    "parquet": Target(s.parquet(s.visits()), table),
    "npz": Target(s.labelled_npz(NUMBERS), arrays),
    "npz-numbers": Target(NUMBERS, arrays, pack=s.labelled_npz),
    "npz-text": Target(WORDS, arrays, pack=s.labelled_npz),
    "amounts": Target(
        s.TARGETS, lambda p: records(p, task="regression", label="y", ignore=["tags"])
    ),
    "several-labels": Target(s.TARGETS, lambda p: records(p, task="multilabel", label="tags")),
    "texts": Target(s.TARGETS, lambda p: records(p, task="causal_lm", text="note", prompt="tags")),
    "zip": Target(s.archive({"site=a/part-0.csv": s.CSV}), table),
    "xlsx": Target(BOOK[SHEET], table, pack=lambda sheet: s.archive(BOOK | {SHEET: sheet})),
    "endpoint": Target(
        b"https://127.0.0.1:1/v2/models/m/infer?a=1", lambda p: Endpoint(argument(p))
    ),
    "topic": Target(s.JSON_LINES, topic),
    "image-metadata": Target(s.METADATA, photos, "metadata.csv", PHOTOS),
    **{
        f"image-{kind}": Target(s.image(kind), picture, refusals=FAULTS)
        for kind in ("png", "jpeg", "tiff", "webp", "gif", "bmp", "ppm")
    },
    "idx": Target(s.IDX_IMAGES, mnist, IDX, IDX_LABELS),
    "idx-gzip": Target(s.zipped(s.IDX_IMAGES), mnist, IDX, IDX_LABELS),
    "cifar-tar": Target(s.cifar_tar(), read_archive, pack=s.zipped),
    "cifar-batch": Target(s.CIFAR_BATCH, cifar_folder, "train", s.CIFAR_PYTHON),
    "cifar-meta": Target(s.CIFAR_META, cifar_folder, "meta", s.CIFAR_PYTHON),
    "cifar-parquet": Target(s.cifar_parquet(), lambda p: read_parquet(p.parent, "a"), "a.parquet"),
    "medmnist": Target(s.medmnist(GREY), pneumoniamnist._read),
    "medmnist-array": Target(GREY, pneumoniamnist._read, pack=s.medmnist),
    "nih": Target(s.NIH, site(read_nih), "Data_Entry_2017.csv", {"images/0.png": PNG}),
    "chexpert": Target(
        s.CHEXPERT, site(read_chexpert), "train.csv", {"train/patient1/study1/a.jpg": PNG}
    ),
    "rsna": Target(s.RSNA, site(read_rsna), "stage_2_train_labels.csv", RSNA),
    "dicom": Target(DICOM, site(read_rsna), "stage_2_train_images/a.dcm", RSNA),
    # A damaged message is the log's fault and not the user's, so it is a failed run.
    "wire": Target(s.MESSAGE, message, refusals=(InputError, RunError)),
    "dead-letters": Target(s.DEAD_LETTERS, erased, refusals=(InputError, RunError)),
    "scores-csv": Target(s.SCORES, read_score_file),
    "scores-json-lines": Target(s.SCORE_LINES, read_score_file),
    "config": Target(s.CONFIG, lambda p: loading.build_config(loading.read_config(p))),
    "set": Target(s.OVERRIDES, lambda p: loading.build_config({}, argument(p).split("\n"))),
    "set-dp": Target(s.DP_OVERRIDES, lambda p: loading.build_config({}, argument(p).split("\n"))),
    "offsets": Target(b"0:120, 1:98", lambda p: trainer._parsed(argument(p))),
    "address": Target(
        b"https://[::1]:3000/grafana",
        lambda p: web_address(argument(p), "--url"),
        refusals=(SettingError,),
    ),
    "gate-mark": Target(b"5f3a:120", gate_mark),
    **erasure_targets.TARGETS,
    **model_targets.TARGETS,
    **stored_targets.TARGETS,
}
