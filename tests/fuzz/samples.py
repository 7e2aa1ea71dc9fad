"""Small sound inputs, and the containers that go around them once they are changed."""

import gzip
import io
import json
import struct
import tarfile
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pydicom
from PIL import Image

from privdrift.streams import Batch
from privdrift.streams.transport import wire
from support.cifar import Python2Pickler, png

PIXELS = np.arange(192, dtype=np.uint8).reshape(8, 8, 3)
ROWS = [
    {"id": n, "y": "ab"[n % 2], "t": f"2025-01-{n + 10}", "x": n / 4, "cost": f"${n},200.50"}
    | {"at": {"town": "Ayr"}, "v": [n, 0.5]}
    for n in range(1, 7)
]
CSV = (
    b"id,y,t,x,cost\n"
    + "".join('{id},{y},{t},{x},"{cost}"\n'.format(**row) for row in ROWS).encode()
)
EUROPEAN = "Visits\nid;y;t;x;cost\n" + "".join(
    f"{n};{n % 2};{n + 20}.01.2025 10:30;{n},5;1 20{n},50 €\n" for n in range(1, 7)
)
JSON_LINES = "".join(json.dumps(row) + "\n" for row in ROWS).encode()
DEAD_LETTERS = "".join(
    json.dumps({"format": 1, "place": "row 1", "reason": "no label", "content": content}) + "\n"
    for content in ('{"id": 1}', '{"id": 2.0}', "3,a")
).encode()
SCORES = (
    b"id,snapshot,cohort,member,label,prob_0,prob_1,ref_loss\n"
    + "".join(f"{n},1,A,{n % 2},{n // 4},0.{n + 1},0.{9 - n},0.5\n" for n in range(8)).encode()
)
SCORE_LINES = "".join(
    json.dumps({"member": n < 2, "label": n % 2, "logits": [n, 0.5]}) + "\n" for n in range(4)
).encode()
METADATA = b"file_name,y,site\n0.png,a,Ayr\n1.png,b,Ayr\n2,a,York\n"
NIH = b"Image Index,Finding Labels,Patient ID\n0.png,Edema|Pneumonia,1\n1.png,No Finding,2\n"
CHEXPERT = b"Path,Frontal/Lateral,Pneumonia\ntrain/patient1/study1/a.jpg,Frontal,1.0\nb,Lateral,\n"
RSNA = b"patientId,x,Target\na,2.0,1\na,3.0,1\nb,,0\n"
IDX_LABELS = struct.pack(">2I", 0x801, 2) + b"\1\2"
IDX_IMAGES = struct.pack(">4I", 0x803, 2, 28, 28) + bytes(2 * 28 * 28)
MESSAGE = wire.encode(
    wire.WireMessage("records", 7, Batch(np.eye(2), np.arange(2), np.array(["a", "b"])), {"a": 1})
)
CONFIG = b"""seed = 1
out = "runs/a"
data = {name = "file", path = "~/a.csv", label = "y", targets = ["a", 2], limit = 10}
log = {brokers = "localhost:9092"}
holdout = {share = 0.2}
learner = {epochs = 2, model = "mlp"}
"""
OVERRIDES = b'seed=1\nout=~/a\nlearner.epochs=4\ndata.targets=a,b\ndata.ignore=["a", "b"]\nname='
DP_OVERRIDES = b"""data.name=file
dp.epsilon=3
dp.classes=[0, 1.0]
dp.bounds={age = [0, 100]}
dp.categories={town = ["Ayr", 2.5, true]}"""


def written(write):
    write(content := io.BytesIO())
    return content.getvalue()


def parquet(table):
    return written(lambda to: pq.write_table(table, to, compression="none", store_schema=True))


def visits():
    table = pa.Table.from_pylist(ROWS)
    return table.set_column(2, "t", table["t"].cast(pa.timestamp("ms")))


def npy(values):
    return written(lambda to: np.save(to, values))


def npz(**arrays):
    return archive({f"{name}.npy": content for name, content in arrays.items()})


def archive(files):
    def write(to):
        with zipfile.ZipFile(to, "w") as packed:
            for name, content in files.items():
                packed.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)

    return written(write)


def workbook():
    """Its files by name, without the one that has the time of saving."""
    book = openpyxl.Workbook()
    for line in CSV.decode().splitlines():
        book.active.append(line.split(",")[:4])
    with zipfile.ZipFile(io.BytesIO(written(book.save))) as packed:
        return {name: packed.read(name) for name in packed.namelist() if "core" not in name}


def labelled_npz(x):
    return npz(x=x, y=npy(np.arange(4) % 2))


def medmnist(train_images):
    parts = {"images": npy(PIXELS.T), "labels": npy(np.arange(3) % 2)}
    arrays = {f"{s}_{part}": parts[part] for s in ("train", "val", "test") for part in parts}
    return npz(**arrays | {"train_images": train_images})


def image(kind):
    exif = Image.Exif()
    exif[0x0112], exif[0x010F] = 6, "maker"  # on its side
    return written(lambda to: Image.fromarray(PIXELS).save(to, kind, exif=exif.tobytes()))


def dicom():
    file = pydicom.Dataset()
    file.SOPClassUID, file.SOPInstanceUID = pydicom.uid.SecondaryCaptureImageStorage, "1.2.3"
    file.set_pixel_data(PIXELS[..., 0].copy(), "MONOCHROME2", 8, generate_instance_uid=False)
    return written(lambda to: file.save_as(to, enforce_file_format=True))


def zipped(content):
    return gzip.compress(content, 1, mtime=0)


def _pickled(value):
    return written(lambda to: Python2Pickler(to, 2).dump(value))


_LABELS = {"fine_labels": [0], "coarse_labels": [0], "filenames": ["a.png"]}
CIFAR_BATCH = _pickled({"data": np.zeros((1, 3072), np.uint8), **_LABELS})
CIFAR_META = _pickled({"fine_label_names": ["a", "b"], "coarse_label_names": ["c"]})
CIFAR_PYTHON = {"train": CIFAR_BATCH, "test": CIFAR_BATCH, "meta": CIFAR_META}


def cifar_tar():
    files = dict.fromkeys(("train.bin", "test.bin"), bytes(3074))
    files |= dict.fromkeys(("fine_label_names.txt", "coarse_label_names.txt"), b"a\nb\n")

    def write(to):
        with tarfile.open(fileobj=to, mode="w") as archive:
            for name, content in files.items():
                member = tarfile.TarInfo(name)
                member.size, member.pax_headers = len(content), {"mtime": "1.5"}
                archive.addfile(member, io.BytesIO(content))

    return written(write)


def cifar_parquet():
    features = {"fine_label": {"names": ["a"]}, "coarse_label": {"names": ["b"]}}
    cell = {"bytes": png(np.zeros((32, 32), np.uint8)), "path": "a.png"}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    columns = {"img": [cell], "fine_label": [0], "coarse_label": [0]}
    return parquet(pa.table(columns, metadata=metadata))


TARGETS = b"""x,y,tags,note
1.5,$12.50,"[""a"", ""b""]",Where is my card?
2.5,$-3,b;c,caf\xc3\xa9
3.5,,"['a']",
4.5,$7,[],"two
lines"
"""
