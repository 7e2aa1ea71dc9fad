from datetime import date
from itertools import islice

import numpy as np
import pyarrow as pa
import pytest
from scipy.special import expit, logit

from privdrift.monitor import Monitor
from privdrift.monitor.api.arrays import cells_of, to_column
from privdrift.monitor.api.perturbations import perturbed_rows
from privdrift.monitor.probes.perturbations import near_and_distant, perturbed
from support import own_loop


def copies(x, count, **kind):
    return list(islice(perturbed(x, np.random.default_rng(0), **kind), count))


def test_a_cell_takes_a_near_value_of_its_own_column():
    x = np.c_[np.arange(1000), np.arange(1000) % 2, np.where(np.arange(1000) < 100, np.nan, 7)]
    for copy in copies(x, 3, image=False):
        assert 5 < np.abs(copy[:, 0] - x[:, 0]).mean() < 20
        assert set(copy[:, 1]) == {0, 1} and (copy[:, 1] == x[:, 1]).mean() > 0.95
        assert (np.isnan(copy[:, 2]) == np.isnan(x[:, 2])).mean() > 0.95


@pytest.mark.parametrize(("count", "nearby", "reaches"), [(16, 16, 0), (17, 16, 1), (40, 24, 2)])
def test_distant_copies_are_told_from_near_ones_and_their_chances_averaged(count, nearby, reaches):
    x = np.arange(20_001)[:, None]
    # Away from the ends, which reflect, the median step is 0.674 of the reach.
    steps = np.array([np.median(abs(c - x)[9000:11_000]) for c in copies(x, count, image=False)])
    steps = steps[:, None] / (0.674 * 20_000)
    near, distant = near_and_distant(logit(steps))
    assert expit(near) == pytest.approx(np.full((nearby, 1), 0.015), rel=0.15)
    found = [] if distant is None else expit(distant[:, 0])
    assert found == pytest.approx([0.2, 0.1][:reaches], rel=0.1)


@pytest.mark.parametrize("channels", ["first", "last", "none"])
def test_an_image_is_mirrored_and_shifted_whatever_its_layout(channels):
    grey = np.random.default_rng(0).integers(256, size=(2, 32, 32), dtype=np.uint8)
    axis = {"first": 1, "last": 3}.get(channels)
    x = grey if axis is None else np.stack([grey] * 3, axis)
    found = copies(x, 6, image=True)
    assert {(each.shape, each.dtype) for each in found} == {(x.shape, x.dtype)}
    mirrored, shifted, *_ = (each if axis is None else each.take(0, axis) for each in found)
    assert np.array_equal(mirrored, grey[:, :, ::-1])
    assert np.array_equal(shifted[:, :-2, :-2], grey[:, 2:, 2:])


@pytest.mark.parametrize("rows", [1, 300])
def test_a_users_table_keeps_its_types_and_all_that_is_no_feature(rows):
    numbers = np.arange(rows)
    table = pa.table(
        {
            "id": numbers,
            "age": pa.array(numbers, pa.int16(), mask=numbers % 9 == 1),
            "town": [f"town {n}" for n in numbers],
            "day": [date.fromordinal(700_000 + n) for n in range(rows)],
            "words": [[1] * (n % 3) for n in numbers],
            "vector": to_column("vector", np.c_[numbers, -numbers].astype(np.float32))[0],
        }
    )
    copy = next(perturbed_rows(table, table.column_names[1:], np.random.default_rng(0)))
    assert (copy.schema, copy["id"], copy["words"]) == (table.schema, table["id"], table["words"])
    for name in ("age", "town", "day"):
        assert set(copy[name].to_pylist()) <= set(table[name].to_pylist())
        assert (copy[name] == table[name]) == (rows == 1)
    assert set(cells_of(copy["vector"])[:, 1]) <= set(-numbers)


def test_the_learned_attack_reads_the_same_in_whatever_order_the_records_came(tmp_path):
    table, model, aucs = own_loop.table(0, 600), None, []
    for name, records in (("sorted", table), ("shuffled", table.sample(frac=1, random_state=0))):
        options = {"label": "y", "id": "key", "seed": 1, "holdout": {"share": 0.3}}
        with Monitor(tmp_path / name, **options) as monitor:
            monitor.observe(records)
            allowed = own_loop.allowed(monitor, records)
            model = model or own_loop.tree(allowed)
            aucs.append(monitor.audit(model).one("mia_auc", attack="learned", cohort="all").value)
    assert aucs[0] == pytest.approx(aucs[1], abs=1e-6)
