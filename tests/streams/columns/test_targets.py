"""Labels that are no single class, and texts, as people save them."""

import numpy as np
import pandas as pd
import pytest

from privdrift.streams import Batch, DataSettings, InputError, Rejected
from privdrift.streams.datasets import load_dataset
from privdrift.streams.texts import from_rows
from support.tasks import TAGS, indicators, visits


def load(path, **keys):
    dataset = load_dataset(DataSettings(name="file", path=path, **keys), 0)
    items = list(dataset.records())
    bad = [each.reason for each in items if isinstance(each, Rejected)]
    return dataset, Batch.concat([each for each in items if isinstance(each, Batch)]), bad


def written(tmp_path, frame, name="t.csv", **options):
    path = tmp_path / name
    if name.endswith(".csv"):
        frame.to_csv(path, index=False, **options)
    elif name.endswith(".jsonl"):
        frame.to_json(path, orient="records", lines=True)
    else:
        frame.to_parquet(path)
    return path


@pytest.mark.parametrize("way", ["t.csv", "t.jsonl", "t.parquet", "comma", "dollars"])
def test_an_amount_reads_alike_however_it_was_saved(tmp_path, way):
    table = visits(300)[["a", "days"]]
    saved = table.assign(days=table.days.map("${:,.2f}".format)) if way == "dollars" else table
    options = {"sep": ";", "decimal": ","} if way == "comma" else {}
    path = written(tmp_path, saved, way if "." in way else "t.csv", **options)
    dataset, batch, bad = load(path, label="days", task="regression")
    assert (batch.y.tolist(), bad) == (table.days.tolist(), [])
    assert -1 in batch.y and batch.labelled.all()
    assert dataset.schema.scale == pytest.approx((table.days.mean(), table.days.std(ddof=0)))
    shares = np.bincount(np.searchsorted(dataset.schema.bands, batch.y, side="right")) / 300
    assert shares == pytest.approx([0.2] * 5, abs=0.02)


def test_a_missing_amount_is_no_label_and_any_other_fault_is_named(tmp_path):
    table = pd.DataFrame({"a": range(8), "y": ["1", "2", "3", "4", "NaN", "", "inf", "many"]})
    dataset, batch, bad = load(
        written(tmp_path, table), label="y", task="regression", numeric=["a"]
    )
    assert batch.labelled.tolist() == [True] * 4 + [False] * 2
    assert bad == ["'y' is infinite, or too large for a 32-bit float", "'y' is not a number"]
    assert "2 of 8 records have no label" in dataset.note


def test_stated_bounds_keep_the_records_out_of_the_scale(tmp_path):
    tables = (visits(100, seed)[["a", "days"]] for seed in (0, 1))
    keys = {"label": "days", "task": "regression", "bounds": (0, 100)}
    first, second = (load(written(tmp_path, each), **keys)[0].schema for each in tables)
    assert first == second and first.bands == (20, 40, 60, 80) and first.scale[0] == 50


def test_words_are_no_amount(tmp_path):
    path = written(tmp_path, pd.DataFrame({"a": [1, 2], "y": ["no", "yes"]}))
    with pytest.raises(InputError, match="needs one number for each record"):
        load(path, label="y", task="regression")


SAVED = {
    "t.jsonl": lambda table: table,
    "t.parquet": lambda table: table,
    "t.csv": lambda table: table,
    "semicolons": lambda table: table.assign(tags=table.tags.map(lambda t: "; ".join(t) or "[]")),
    "bars": lambda table: table.assign(tags=table.tags.map(lambda t: "|".join(t) or "[]")),
    "marks.parquet": lambda table: table.assign(tags=list(indicators(table))),
    "marks.csv": lambda table: table.assign(tags=list(indicators(table) * 1.0)),
    "columns": lambda table: table[["a"]].join(pd.DataFrame(indicators(table) > 0, columns=TAGS)),
}


@pytest.mark.parametrize("way", SAVED)
def test_several_labels_read_alike_however_they_were_saved(tmp_path, way):
    table = visits(200)[["a", "tags"]]
    path = written(tmp_path, SAVED[way](table), way if "." in way else "t.csv")
    label = ", ".join(TAGS) if way == "columns" else "tags"
    dataset, batch, bad = load(path, label=label, task="multilabel")
    assert (batch.y.tolist(), bad, batch.x.shape) == (indicators(table).tolist(), [], (200, 1))
    assert dataset.schema.classes == (("0", "1", "2") if "marks" in way else tuple(TAGS))


def test_a_label_that_is_not_listed_makes_a_bad_record(tmp_path):
    path = written(tmp_path, pd.DataFrame({"a": [1.5, 2, 3], "y": ["b;a", "c", ""]}))
    _, batch, bad = load(path, label="y", task="multilabel", classes=["b", "a"])
    assert batch.y.tolist() == [[1, 1], [-1, -1]]
    assert bad == ["the labels are not all among the 2 classes"]


def test_texts_keep_their_words_and_empty_and_long_ones_are_counted(tmp_path):
    texts = ["NA", "007", 'He said "ça va",\nthen left', "", "long " * 30, "long " * 31]
    path = written(tmp_path, pd.DataFrame({"t": texts, "other": 1.5, "y": [0, 1] * 3}))
    dataset, batch, bad = load(path, label="y", text="t", text_bytes=64)
    assert from_rows(batch.x)[0][:3] == texts[:3] and bad == ["'t' is empty"]
    assert "2 of 6 texts are longer than data.text_bytes, 64, and are cut" in dataset.note
    assert len(set(batch.content())) == 5 and not dataset.caveat


def test_a_long_prompt_leaves_room_for_its_text(tmp_path):
    table = pd.DataFrame({"p": ["start " + "x" * 200 + " end", None], "t": ["the answer", "alone"]})
    keys = {"task": "causal_lm", "text": "t", "prompt": "p", "text_bytes": 64}
    texts, prompts = from_rows(load(written(tmp_path, table), **keys)[1].x)
    assert texts == ["the answer", "alone"] and prompts[0].endswith("x end\n") and not prompts[1]


def test_numbers_are_no_text(tmp_path):
    path = written(tmp_path, pd.DataFrame({"t": [1.5, 2], "y": [0, 1]}), "t.parquet")
    with pytest.raises(InputError, match="no cell holds text"):
        load(path, label="y", text="t")


@pytest.mark.parametrize(
    ("name", "values", "warned"),
    [
        ("days_of_stay", np.arange(1, 9), True),
        ("y", np.repeat(np.arange(1, 15), 2 ** np.arange(14)[::-1] // 64 + 3), True),
        ("y", np.arange(10), False),
        ("label", np.arange(100), False),
        ("days", np.arange(2), False),
    ],
)
def test_a_label_that_looks_like_an_amount_gets_a_warning(tmp_path, name, values, warned):
    labels = np.random.default_rng(0).permutation(np.tile(values, 5))
    path = written(tmp_path, pd.DataFrame({"a": np.linspace(0, 1, len(labels)), name: labels}))
    assert ("--task regression" in load(path, label=name)[0].note) == warned


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"task": "regresion"}, "Did you mean 'regression'"),
        ({"task": "causal_lm"}, "needs a column of its own as text"),
        ({"task": "causal_lm", "text": "t", "label": "y"}, "takes no label"),
        ({"text": "t", "label": "y", "prompt": "p"}, "a prompt is for a language model"),
        ({"task": "regression", "classes": ["a", "b"]}, "has no classes"),
        ({"bounds": [0, 1]}, "regression's label"),
    ],
)
def test_keys_that_do_not_suit_the_task_are_refused(keys, cause):
    with pytest.raises(ValueError, match=cause):
        DataSettings(name="file", **keys)
