"""Joining a wide file's blocks must change nothing that a replay sends."""

import numpy as np
import pytest

from privdrift.streams import DataSettings, Rejected
from privdrift.streams.datasets import load_dataset
from privdrift.streams.tables import decoding, delimited
from privdrift.streams.tables.reader import read_table

TARGETS = {"domain": "site", "targets": ["b"]}


def write(path, end):
    random = np.random.default_rng(0)
    lines = ["A title", ",".join(["paid", "site", *(f"c{n}" for n in range(18))])]
    for row in range(400):
        cells = [str(random.choice(["yes", "no", ""])), str(random.choice(["a", "b", '"c"']))]
        cells += map(str, random.normal(size=18).round(4))
        faults = {3: ["yes", "a"], 7: [""], 11: [*cells[:5], "many", *cells[6:]]}
        cells = faults.get(row % 23, cells)
        lines.append(",".join(cells).replace(",a,", ',"a\nb",', row % 97 == 0) + end)
    path.write_text("\n".join(lines) + "\n")


def sent(path):
    dataset = load_dataset(DataSettings(name="file", path=path, label="paid", **TARGETS), 0)
    return dataset.schema, [
        item if isinstance(item, Rejected) else (item.x.tobytes(), item.y.tolist())
        for item in (*dataset.evaluation(), *dataset.records())
    ]


@pytest.mark.parametrize("end", ["", ","])
def test_a_wide_file_gives_the_batches_and_letters_of_its_single_blocks(tmp_path, monkeypatch, end):
    write(path := tmp_path / "wide.csv", end)
    monkeypatch.setattr(decoding, "PIECE_SIZE", 3000)
    monkeypatch.setattr(delimited, "_COLUMNS_A_BLOCK", 5)
    joined, pieces = sent(path), [*read_table(path, on_bad_row=lambda _: None)]
    monkeypatch.setattr(delimited, "MAX_JOINED", 1)
    blocks = [*read_table(path, on_bad_row=lambda _: None)]
    assert len(pieces) < 0.7 * len(blocks)
    assert sum(isinstance(item, Rejected) for item in joined[1]) > 50
    assert joined == sent(path)
