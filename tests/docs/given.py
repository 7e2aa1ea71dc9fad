"""What the pages take the reader to have: small made-up files, and Python variables."""

import copy
import shutil
import struct

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.naive_bayes import GaussianNB

from support import cifar
from support.runs import ROOT
from support.texts import messages, sentences, tiny_language_model, tune

CONFIG = """
[data]
name = "slab"
[learner]
model = "slab"
[probes]
attacker_steps = 100
"""
"""What the placeholder CONFIG stands for. It has domains and matches."""
RUNS = {"DIR": "CONFIG", "runs/mine": "--data visits.csv --label outcome --group patient"}
"""Run folders that a page may use without having made them, and how they are made."""


def write_files(folder):
    random = np.random.default_rng(0)
    shutil.copytree(ROOT / "examples", folder / "examples")
    (folder / "docs").mkdir()
    shutil.copy(ROOT / "docs/metrics.md", folder / "docs")
    (folder / "CONFIG").write_text(CONFIG)
    _tables(folder, random)
    for name in ("photos", "pictures/photo", "pictures/paint", "pictures/sketch"):
        for number in range(40):
            file = folder / name / ("cat", "dog")[number % 2] / f"{number}.png"
            file.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(random.integers(256, size=(16, 16, 3), dtype=np.uint8)).save(file)
    _public_data(folder, random)


def _tables(folder, random, rows=600):
    visits = pd.DataFrame(
        {
            "patient": [f"c-{number // 2}" for number in range(rows)],
            "seen_on": pd.date_range("2025-01-06", "2025-01-19", rows).strftime("%Y-%m-%d"),
            "site": np.repeat(random.choice(["Ayr", "Ely", "Leeds", "York"], rows // 2), 2),
            "sex": random.choice(["f", "m"], rows),
            "dose": random.normal(size=rows),
            "outcome": random.choice(["ill", "well"], rows),
        }
    )
    visits.to_csv(folder / "visits.csv", index=False)
    visits.to_parquet(folder / "visits.parquet")
    stays = visits.drop(columns="seen_on").assign(days=random.exponential(5, rows).round(1))
    stays["wards"] = [";".join(each) for each in random.choice(["A", "B", "C"], (rows, 2))]
    stays.assign(note=messages(rows).message).to_csv(folder / "stays.csv", index=False)
    scores = {"member": np.arange(rows) % 2, "loss": random.exponential(size=rows)}
    pd.DataFrame(scores).to_csv(folder / "scores.csv", index=False)


def _public_data(folder, random):
    """In the cache, where a download would have left it."""
    cache = folder / "cache/privdrift"
    cache.mkdir(parents=True)
    shutil.rmtree(cifar.pack(cifar.write_python(cache)).with_name("cifar-100-python"))
    images = random.integers(256, size=(900, 28, 28), dtype=np.uint8)
    labels = (np.arange(900) % 10).astype(np.uint8)
    for kind in ("MNIST", "FashionMNIST"):
        (cache / kind / "raw").mkdir(parents=True)
        for name, array in (("images-idx3", images), ("labels-idx1", labels)):
            header = struct.pack(f">{1 + array.ndim}I", 0x800 + array.ndim, *array.shape)
            (cache / kind / f"raw/train-{name}-ubyte.gz").write_bytes(header + array.tobytes())
    xrays = {}
    for number, split in enumerate(("train", "val", "test")):
        xrays[f"{split}_images"] = images[number::3]
        xrays[f"{split}_labels"] = labels[number::3, None] % 2
    np.savez(folder / "pneumoniamnist.npz", **xrays)


def variables(rows=1200):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"customer": range(rows), "spend": random.normal(size=rows)})
    table["churned"] = random.integers(2, size=rows)

    def train(model, records):
        return model.partial_fit(records[["spend"]], records["churned"], classes=[0, 1])

    base, tokenizer = tiny_language_model()
    return {
        "texts": sentences(rows // 4),
        "base": base,
        "tokenizer": tokenizer,
        "tune": lambda texts: tune(copy.deepcopy(base), tokenizer, texts, 1),
        "table": table,
        "days": [table[: rows // 2], table[rows // 2 :]],
        "model": train(GaussianNB(), pd.DataFrame({"spend": range(4), "churned": [0, 1] * 2})),
        "train": train,
        "fit": lambda records: train(GaussianNB(), records),
        "member": np.arange(rows) % 2,
        "labels": random.integers(3, size=rows),
        "logits": random.normal(size=(rows, 3)),
        "member_losses": random.exponential(size=rows),
        "nonmember_losses": random.exponential(size=rows),
        "reference_losses": random.exponential(size=rows),
    }
