"""Categories, and records without a label."""

import numpy as np

from privdrift.monitor.drift.settings import DriftSettings
from privdrift.monitor.drift.watch import DriftWatch
from privdrift.monitor.readings import Findings
from privdrift.streams import Batch
from privdrift.streams.categories import category_codes

ROWS = 2000


def follow(windows, categorical=(0,)):
    watch, findings = DriftWatch(DriftSettings()), Findings("1")
    for x, y in windows:
        watch.observe(Batch(x[:, None], y), np.zeros(ROWS, int), ["town"], categorical)
    return watch.report(findings), findings


def towns(random, names):
    return random.choice(names, ROWS), random.integers(2, size=ROWS)


def test_a_category_that_gives_way_to_its_neighbour_in_code_is_drift():
    random = np.random.default_rng(0)
    before = np.arange(100) * 150_000  # as numbers, adding 1 leaves each decile where it was
    windows = [towns(random, before), towns(random, before), towns(random, before + 1)]
    assert follow(windows, categorical=())[0] == []
    kinds, findings = follow(windows)
    assert kinds == ["data_drift"]
    assert "'town' most: its mix of categories" in findings.alerts[0].message


def test_a_new_category_is_drift_but_a_steady_crowd_of_rare_ones_is_not():
    random = np.random.default_rng(0)
    crowd = category_codes(f"town {n}" for n in range(5000))
    windows = [towns(random, crowd) for _ in range(12)]
    assert follow(windows)[0] == []
    newcomer = towns(random, np.concatenate([crowd, category_codes(["new town"] * 3000)]))
    assert follow([*windows, newcomer])[0] == ["data_drift"]


def test_unlabelled_records_count_for_data_drift_only():
    random = np.random.default_rng(0)
    windows = [(random.normal(size=ROWS), np.zeros(ROWS, int)) for _ in range(2)]
    windows.append((random.normal(2, size=ROWS), np.full(ROWS, -1)))
    kinds, findings = follow(windows, categorical=())
    assert (kinds, findings.one("prequential_accuracy").value) == (["data_drift"], 1)
