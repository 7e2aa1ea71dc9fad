"""One input for each kind of damage that takes the fuzzer many rounds to reach."""

import struct
import sys
import tarfile

import numpy as np
import pytest
import safetensors.torch
import torch
from PIL import Image, ImageOps

if sys.platform != "linux":
    pytest.skip("memory is bounded and measured in Linux's way", allow_module_level=True)

from fuzz import samples as s
from fuzz.model_targets import WEIGHTS, fitted
from fuzz.targets import DICOM, GREY, NUMBERS, PNG, TARGETS, WORDS
from fuzz.trial import fault_of

from privdrift.streams.datasets.own.image_files import read_image
from support.onnx_files import linear


def shaped(shape):
    header = f"{{'descr': '|u1', 'fortran_order': False, 'shape': {shape}}}\n".encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + bytes(8)


def after(data, mark, new):
    at = data.index(mark) + len(mark)
    return data[:at] + new + data[at + len(new) :]


def tar_header(size):
    member = tarfile.TarInfo("a")
    member.type, member.size = tarfile.XHDTYPE, size
    return member.tobuf(tarfile.GNU_FORMAT)


def sample(name):
    return TARGETS[name].sample


def weights_with(name, change):
    tensors = safetensors.torch.load(fitted())
    (name,) = (each for each in tensors if each.endswith(name))
    return safetensors.torch.save(tensors | {name: change(tensors[name])})


CASES = [
    ("npz-numbers", NUMBERS.replace(b"}", b"("), "array is damaged"),
    ("npz-numbers", shaped((4, -1, -2)), "array is damaged"),
    ("npz-numbers", shaped((4, True)), "array is damaged"),
    ("npz-numbers", shaped((4, *[1] * 70)), "over 32 axes"),
    ("npz-text", WORDS[:-4] + b"\xff" * 4, "text is damaged"),
    ("parquet", sample("parquet").replace(b"$3,200", b"$3,\xff00"), "damaged"),
    ("cifar-parquet", sample("cifar-parquet").replace(b"a.png", b"\xff.png"), "UTF8"),
    ("cifar-batch", b"\x80\2}r\xff\xff\xff\x7f.", "out of turn"),
    ("cifar-batch", b"\x80\5\x96" + struct.pack("<Q", 1 << 33), "damaged"),
    ("cifar-tar", tar_header(1 << 33), "header in the archive"),
    ("cifar-tar", tar_header(1 << 70), "header in the archive"),
    ("medmnist", after(sample("medmnist"), b"PK\1\2", b"\x14\3\x14\0\0\0\x63"), "compression"),
    ("medmnist-array", GREY.replace(b"}", b"("), "header is damaged"),
    ("medmnist-array", GREY.replace(b"|u1", b"|V1"), "cannot read PneumoniaMNIST"),
    ("medmnist-array", shaped((1 << 30, 8, 8)), "cannot read PneumoniaMNIST"),
    ("dicom", after(DICOM, b"\x28\0\x10\0US\2\0", b"\1"), "not one grey image"),
    ("dicom", after(DICOM, b"\2\0\1\0OB\0\0", b"\xf0\xff\xff\xff"), "cannot read"),
    ("image-tiff", after(sample("image-tiff"), b"\x11\1", b"\5"), "damaged"),
    ("config", b'out = "~no such user/a"', "home folder"),
    ("config", b'out = "a\\u0000"', "null character"),
    ("set", b"data.targets=[" + b"9" * 5000 + b"]", "not valid TOML"),
    ("set-dp", b"dp.bounds={a = [0, " + b"9" * 5000 + b"]}", "must be a TOML table"),
    ("onnx", sample("onnx").replace(b"records", b"recor\xffs"), "cannot load the model"),
    ("onnx", linear(WEIGHTS, rows=1 << 40).SerializeToString(), "records at once"),
    ("pretrained", weights_with("bias", lambda t: t / 0), "not finite"),
    ("pretrained", weights_with("mean", lambda t: t.to(torch.bfloat16)), "another precision"),
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("name", "content", "cause"), CASES, ids=[case[0] for case in CASES])
def test_damage_is_refused_with_its_cause(tmp_path, name, content, cause):
    target = TARGETS[name]
    path = target.lay_out(tmp_path, content)
    assert fault_of(target.read, path, target.refusals) is None
    with pytest.raises(target.refusals, match=cause):
        target.read(path)


def test_onnxruntime_prints_nothing_among_the_results(tmp_path, capfd):
    target = TARGETS["onnx"]
    with pytest.raises(target.refusals, match="cannot load the model"):
        target.read(target.lay_out(tmp_path, target.sample.replace(b"MatMul", b"Mat\xfful")))
    assert capfd.readouterr().out == ""


def test_a_png_chunk_that_claims_4_gb_allocates_nothing(tmp_path):
    at, target = PNG.index(b"IDAT"), TARGETS["image-png"]
    path = target.lay_out(tmp_path, PNG[: at - 4] + b"\xff" * 4 + PNG[at:])
    assert fault_of(target.read, path, target.refusals) is None


def test_an_odd_exif_tag_does_not_cost_a_photo(tmp_path):
    sound = sample("image-jpeg")
    (tmp_path / "sound").write_bytes(sound)
    (tmp_path / "odd").write_bytes(sound.replace(b"\1\x0f\0\2", b"\1\0\0\2"))  # a width in words
    assert (tmp_path / "odd").read_bytes() != sound
    assert np.array_equal(*(read_image(tmp_path / name, "RGB") for name in ("odd", "sound")))


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_images_are_turned_as_pillow_turns_them(tmp_path, kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(s.PIXELS[:5]).save(tmp_path / "a", kind, exif=exif)
    with Image.open(tmp_path / "a") as stored:
        assert np.array_equal(read_image(tmp_path / "a", "RGB"), ImageOps.exif_transpose(stored))
