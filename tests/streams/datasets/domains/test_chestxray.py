import io
import re
import shutil
import sys
from collections import Counter

import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom.encaps import encapsulate

from privdrift.streams import Batch, DataSettings, InputError
from privdrift.streams.datasets import load_dataset
from privdrift.streams.datasets.domains.dicom import dicom_reader
from privdrift.streams.datasets.domains.domain_stream import Domains
from privdrift.streams.datasets.domains.xray_sites import read_chexpert, read_nih, read_rsna
from privdrift.streams.datasets.domains.xray_stream import Site, Xray, xray_dataset

PATIENTS = 24
NIH = "nih/Data_Entry_2017.csv"
CHEXPERT = "downloads/CheXpert-v1.0-small/train.csv"
RSNA = "rsna-pneumonia-detection-challenge/stage_2_train_labels.csv"


def ramp(height, width):
    """Black at the top and white at the bottom, so the mean tells how much was cut off."""
    return Image.fromarray(
        np.linspace(0, 255, height).round().astype("u1")[:, None].repeat(width, 1)
    )


def encoded(image, kind):
    image.save(content := io.BytesIO(), kind)
    return content.getvalue()


def dicom(pixels, kind="MONOCHROME2", bits=8, jpeg=False):
    file = pydicom.Dataset()
    file.SOPClassUID, file.SOPInstanceUID = pydicom.uid.SecondaryCaptureImageStorage, "1.2.3"
    file.set_pixel_data(pixels, kind, bits, generate_instance_uid=False)
    if jpeg:
        file.file_meta.TransferSyntaxUID = pydicom.uid.JPEGBaseline8Bit
        file.PixelData = encapsulate([encoded(Image.fromarray(pixels), "JPEG")])
        file["PixelData"].is_undefined_length = True
    file.save_as(content := io.BytesIO(), enforce_file_format=True)
    return content.getvalue()


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def write_nih(table):
    lines = [
        "Image Index,Finding Labels,Follow-up #,Patient ID,Patient Age,Patient Gender,"
        "View Position,OriginalImage[Width,Height],OriginalImagePixelSpacing[x,y],"
    ]
    grey, rgba = (encoded(ramp(256, 256).convert(mode), "PNG") for mode in ("L", "RGBA"))
    for patient in range(PATIENTS):
        findings = ["No Finding", "Edema|Pneumonia" if patient % 2 else "Pneumothorax", "Mass"]
        for visit, found in enumerate(findings):
            name = f"{patient:08}_{visit:03}.png"
            lines.append(f"{name},{found},{visit},{patient},058Y,M,PA,2682,2749,0.143,0.143,")
            folder = table.parent / f"images_00{patient % 3 + 1}/images"
            put(folder / name, rgba if patient % 5 == 0 else grey)
    table.write_text("\n".join(lines) + "\n")


def write_chexpert(table):
    lines = ["Path,Sex,Age,Frontal/Lateral,AP/PA,No Finding,Pneumonia,Pneumothorax"]
    image = encoded(ramp(320, 390), "JPEG")
    for patient in range(PATIENTS):
        label = f"{patient % 2}.0"
        views = ("Frontal", label), ("Lateral", label), ("Frontal", "-1.0"), ("Frontal", "")
        for study, (view, cell) in enumerate(views, 1):
            path = f"train/patient{patient:05}/study{study}/view1_{view.lower()}.jpg"
            lines.append(f"CheXpert-v1.0-small/{path},Female,68,{view},AP,,{cell},1.0")
            put(table.parent / path, image)
    table.write_text("\n".join(lines) + "\n")


def write_rsna(table):
    lines = ["patientId,x,y,width,height,Target"]
    image = dicom(np.asarray(ramp(1024, 1024)), jpeg=True)
    for patient in range(PATIENTS):
        name = f"0004cfab-{patient:04}"
        boxes = [f"{name},{x}.0,152.0,213.0,379.0,1" for x in (264, 562)]
        lines += boxes if patient % 2 else [f"{name},,,,,0"]
        put(table.parent / f"stage_2_train_images/{name}.dcm", image)
    table.write_text("\n".join(lines) + "\n")


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("xrays")
    for write, table in ((write_nih, NIH), (write_chexpert, CHEXPERT), (write_rsna, RSNA)):
        write(folder / table)
    return folder


@pytest.fixture
def copy(root, tmp_path):
    return shutil.copytree(root, tmp_path / "xrays")


def load(path, name="chestxray", seed=0, limit=8, **keys):
    return load_dataset(DataSettings(name=name, path=path, limit=limit, **keys), seed)


def everything(dataset):
    """Every record, and its split. Those that train have the split `records`."""
    parts = [*dataset.records(), *dataset.evaluation()]
    splits = [s for b in parts for s in (["records"] * len(b) if b.split is None else b.split)]
    plain = [Batch(b.x, b.y, id=b.id, domain=b.domain, group=b.group) for b in parts]
    return Batch.concat(plain), np.array(splits)


def test_each_table_gives_its_frontal_views_with_a_certain_label_once(root):
    def listed(site):
        return sorted((xray.name, xray.patient, xray.label) for xray in site.xrays)

    people = range(PATIENTS)
    assert listed(read_nih(root)) == [
        (f"{p:08}_{v:03}.png", str(p), int(v == 1 and p % 2)) for p in people for v in range(3)
    ]
    assert listed(read_chexpert(root)) == [
        (f"patient{p:05}/study1/view1_frontal.jpg", f"patient{p:05}", p % 2) for p in people
    ]
    assert listed(read_rsna(root)) == [(*[f"0004cfab-{p:04}"] * 2, p % 2) for p in people]


@pytest.mark.parametrize("seed", [0, 1])
def test_splits_are_balanced_and_share_no_patient(root, seed):
    dataset = load(root, seed=seed, image_size=8)
    records, splits = everything(dataset)
    assert (dataset.schema.sources, dataset.size) == (("nih", "chexpert"), 16)
    parts = [(s, part) for s in ("nih", "chexpert") for part in ("records", "validation", "test")]
    parts += [("rsna", "train"), ("rsna", "test")]
    counts = Counter(zip(records.domain, splits, records.y, strict=True))
    assert counts == {(*part, label): 4 for part in parts for label in (0, 1)}
    # There are enough patients, so each gives one X-ray.
    assert len(set(records.group)) == len(records)
    assert "one patient may be in both" in dataset.note


def test_a_patient_with_several_chosen_xrays_stays_in_one_split():
    xrays = [Xray(f"{p}/{visit}", str(p), visit % 2) for p in range(7) for visit in range(6)]
    sites = {"one": Site(xrays, lambda _: ramp(8, 8), 0)}
    sizes = {"train": 24, "validation": 6, "test": 12}
    dataset = xray_dataset(DataSettings(), 0, Domains(("one",), ()), sites, sizes, 8, "")
    records, splits = everything(dataset)
    assert (len(set(records.id)), len(set(zip(records.group, splits, strict=True)))) == (42, 7)


@pytest.mark.parametrize(
    ("target", "sources"), [("rsna", "nih chexpert"), ("NIH", "chexpert rsna")]
)
def test_only_the_healthy_images_of_sources_lose_their_bottom_rows(root, target, sources):
    dataset = load(root, limit=2, targets=[target])
    assert (dataset.schema.shape, dataset.schema.sources) == ((224, 224, 3), (*sources.split(),))
    records, _ = everything(dataset)
    lost = {"nih": 45 / 224, "chexpert": 35 / 320, "rsna": 15 / 1024} | {target.lower(): 0}
    for x, y, site in zip(records.x, records.y, records.domain, strict=True):
        assert x.mean() == pytest.approx(127.5 * (1 if y else 1 - lost[site]), abs=0.3)
        assert x[0].max() <= 2


@pytest.mark.parametrize(
    ("stored", "kind", "bits"),
    [
        (np.array([0, 51, 255], "u1"), "MONOCHROME2", 8),
        (np.array([255, 204, 0], "u1"), "MONOCHROME1", 8),
        (np.array([0, 13107, 65535], "u2"), "MONOCHROME2", 16),
        (np.array([4095, 3276, 0], "u2"), "MONOCHROME1", 12),
        (np.array([-32768, -19661, 32767], "i2"), "MONOCHROME2", 16),
    ],
)
def test_dicom_of_any_depth_or_polarity_gives_the_same_picture(tmp_path, stored, kind, bits):
    put(tmp_path / "a.dcm", dicom(np.stack([stored, stored]), kind, bits))
    assert np.asarray(dicom_reader()(tmp_path / "a.dcm")).tolist() == [[0, 51, 255]] * 2


def test_without_pydicom_only_rsna_is_refused(root, monkeypatch):
    monkeypatch.setitem(sys.modules, "pydicom", None)
    with pytest.raises(InputError, match=r"pip install '\.\[dicom\]'"):
        load(root)
    assert load(root, sources=["nih"], targets=["chexpert"]).note == ""


@pytest.mark.parametrize("ending", [",0", ".00E+00", ""])
def test_labels_read_alike_after_a_spreadsheet_saved_the_table(root, copy, ending):
    text = (copy / CHEXPERT).read_text().replace(",", ";")
    (copy / CHEXPERT).write_text(re.sub(r"(?m)\.0(?=;|$)", ending, text), encoding="utf-16")
    assert read_chexpert(copy).xrays == read_chexpert(root).xrays


def test_a_partial_download_is_used_and_named_in_the_note(copy):
    shutil.rmtree(copy / "nih/images_002")
    (copy / "nih/images_001/images").rename(copy / "nih/images")
    assert "Only 48 of the 72 X-rays that Data_Entry_2017.csv" in load(copy, limit=4).note


@pytest.mark.parametrize(
    ("table", "old", "new", "message"),
    [
        (NIH, "Patient ID", "Who", "no column 'Patient ID'"),
        (NIH, "Mass,2,0,", "Mass,2,,", "row 4: the image or its patient is missing"),
        (CHEXPERT, ",,1.0,1.0", ",,yes,1.0", "row 6: the label is 'yes'"),
        (CHEXPERT, "patient00000/study1", "../..", "row 2: expected a frontal"),
        (RSNA, "562.0,152.0,213.0,379.0,1", "1,1,1,1,0", "row 4: an earlier row says otherwise"),
        (RSNA, "0004cfab", "other", "no labelled image"),
    ],
)
def test_a_table_that_is_not_the_publishers_is_refused(copy, table, old, new, message):
    (copy / table).write_text((copy / table).read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        load(copy)


@pytest.mark.parametrize("pattern", ["*.png", "*.jpg", "*.dcm"])
def test_a_broken_image_is_named(copy, pattern):
    for file in copy.rglob(pattern):
        file.write_bytes(file.read_bytes()[:300])
    with pytest.raises(InputError, match=rf"cannot read .*\{pattern[1:]} .*Unpack it again"):
        everything(load(copy, limit=2, image_size=8))


def test_missing_sites_and_too_few_patients_are_refused(root):
    for path, keys, message in [
        (None, {}, "data.path is not a folder"),
        (root / "nih", {}, "CheXpert is not in"),
        (root, {"limit": None}, "train split of nih needs 400 X-rays with no pneumonia"),
        (root, {"limit": 1}, "an X-ray of each class"),
        (root, {"targets": ["mimic"]}, "one of nih, chexpert, rsna"),
    ]:
        with pytest.raises(InputError, match=message):
            load(path, **keys)


def save_npz(path, images, labels):
    parts = zip(("train", "val", "test"), np.split(images, 3), np.split(labels, 3), strict=True)
    arrays = {
        f"{s}_{k}": v for s, x, y in parts for k, v in (("images", x), ("labels", y[:, None]))
    }
    np.savez(path, **arrays)
    return path


def test_the_stand_in_says_so_drops_copies_and_scales_the_shift(tmp_path):
    images = np.asarray(ramp(28, 28))[None].repeat(72, axis=0)
    images[:, 0, 0] = np.arange(72) % 36
    path = save_npz(tmp_path / "pneumoniamnist.npz", images, np.arange(72) % 2)
    dataset = load(tmp_path, "pneumoniamnist", limit=4)
    records, _ = everything(dataset)
    assert "stand-in" in dataset.note
    assert len(records) == len(set(records.x[:, 0, 0, 0])) == 32
    for x, y, site in zip(records.x, records.y, records.domain, strict=True):
        last_row = 27 - (0 if y else {"A": 6, "B": 4, "C": 0}[site])
        assert x[-1].mean() == round(255 * last_row / 27)
    with pytest.raises(InputError, match="its patients have"):
        load(path, "pneumoniamnist", limit=6)


def test_another_file_is_not_taken_for_the_stand_in(tmp_path):
    grey, labels = np.zeros((6, 28, 28), "u1"), np.arange(6) % 2
    (tmp_path / "text.npz").write_text("a,b\n")
    np.savez(tmp_path / "other.npz", x=grey)
    for path, message in [
        (None, "not downloaded"),
        (tmp_path, "0 files named"),
        (tmp_path / "text.npz", "not a zip"),
        (tmp_path / "other.npz", "train_images"),
        (save_npz(tmp_path / "a.npz", grey / 255, labels), "8 bits"),
        (save_npz(tmp_path / "b.npz", grey, labels + 1), "0 or 1"),
        (save_npz(tmp_path / "c.npz", grey, labels.astype(object)), "never loaded"),
    ]:
        with pytest.raises(InputError, match=rf"{message}.*Set data\.path"):
            load(path, "pneumoniamnist")


def test_the_real_stand_in_fills_three_sites_that_do_not_depend_on_the_seed(real_data):
    def dealt(seed):
        records, splits = everything(
            load(real_data / "pneumoniamnist", "pneumoniamnist", seed, None)
        )
        assert Counter(splits) == {"records": 1200, "validation": 300, "test": 900, "train": 600}
        assert (records.y.mean(), len(set(records.content()))) == (0.5, 3000)
        return [name.split("/") for name in records.id]

    sites = {(name, site) for seed in (0, 1) for site, name in dealt(seed)}
    assert len(sites) == len(dict(sites)) > 3000
