"""Real records, and a real model that is tested on each window before it trains on it."""

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from privdrift.learners.interfaces import WEIGHTS
from privdrift.learners.networks.scoring import TorchModel
from privdrift.learners.recipe import Recipe
from privdrift.learners.settings import LearnerSettings
from privdrift.learners.training.learner import TorchLearner
from privdrift.monitor.drift.settings import DriftSettings
from privdrift.monitor.drift.watch import DriftWatch
from privdrift.monitor.readings import Findings
from privdrift.streams.batch import Batch
from privdrift.streams.dataset import DataSettings
from privdrift.streams.datasets import load_dataset
from privdrift.streams.datasets.cifar import partitions


def follow(records, size, learn=True):
    """The kinds that fire after each window."""
    watch, firing = DriftWatch(DriftSettings()), []
    flat = records.x.reshape(len(records), -1)
    for start in range(0, len(records), size):
        predicted = None
        if start and learn:
            past = slice(max(0, start - 5000), start)
            model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=300))
            predicted = model.fit(flat[past], records.y[past]).predict(flat[start : start + size])
        watch.observe(records[start : start + size], predicted)
        firing.append(watch.report(Findings(str(start))))
    return firing


def digits(seed):
    data = load_digits()
    records = Batch((data.images[..., None] * 15).astype(np.uint8), data.target)
    return records[np.random.default_rng(seed).permutation(len(records))]


def test_electricity_drifts_and_its_shuffled_copy_does_not(real_data):
    table = np.loadtxt(real_data / "tables/electricity.csv.gz", delimiter=",", skiprows=1)
    records = Batch(table[:, :-1], table[:, -1].astype(int))
    assert {"concept_drift", "data_drift"} <= set().union(*follow(records, 1000))
    assert not any(follow(records[np.random.default_rng(0).permutation(len(records))], 1000))


@pytest.mark.slow
@pytest.mark.parametrize("size", [336, 1000])
def test_electricity_with_whole_days_shuffled_is_quiet_until_it_changes(real_data, size):
    table = np.loadtxt(real_data / "tables/electricity.csv.gz", delimiter=",", skiprows=1)
    days = np.random.default_rng(size).permutation(table.reshape(-1, 48, table.shape[1]))
    table = np.concatenate(days)[: 44 * size]
    table[40 * size :, 2] += 1  # Demand, which runs from 0 to 1.
    firing = follow(Batch(table[:, :-1], table[:, -1].astype(int)), size)
    assert np.mean([bool(kinds) for kinds in firing[:40]]) <= 0.05
    assert "data_drift" in firing[41]


@pytest.mark.parametrize("seed", range(3))
def test_digits_raise_concept_drift_only_where_labels_turn_random(seed):
    records, rng = digits(seed), np.random.default_rng(seed)
    assert not any(follow(records, 450))
    noisy = (np.arange(len(records)) >= 1350) & (rng.random(len(records)) < 0.6)
    labels = np.where(noisy, rng.integers(10, size=len(records)), records.y)
    assert follow(Batch(records.x, labels), 450) == [[], [], [], ["concept_drift"]]


def test_a_harder_cohort_raises_concept_and_data_drift():
    records = digits(0)
    grain = np.random.default_rng(0).normal(0, 60, records.x[1350:].shape)
    records.x[1350:] = np.clip(records.x[1350:] + grain, 0, 255)
    assert follow(records, 450) == [[], [], [], ["concept_drift", "data_drift"]]


@pytest.mark.parametrize(("mixing", "kinds"), [("classes", ["data_drift"]), ("iid", [])])
def test_cifar20_partitions_drift_unless_they_are_mixed_evenly(real_data, mixing, kinds):
    settings = DataSettings(path=real_data / "cifar100", mixing=mixing, limit=2000)
    records = Batch.concat(list(partitions.load(settings, 7).records()))
    assert follow(records, 2000, learn=False) == [[], kinds, kinds, kinds]


@pytest.mark.parametrize("shuffled", [False, True])
def test_the_built_in_mlp_sees_concept_drift_on_electricity_only_in_order(real_data, shuffled):
    settings = DataSettings(
        name="file", path=real_data / "tables/electricity.csv.gz", label="class"
    )
    dataset = load_dataset(settings, 0)
    records = Batch.concat(list(dataset.records()))
    if shuffled:
        records = records[np.random.default_rng(0).permutation(len(records))]
    recipe = Recipe(LearnerSettings(model="mlp", device="cpu"))
    learner = TorchLearner(recipe, dataset.schema, b"key")
    model, watch = TorchModel(recipe, dataset.schema, "cpu"), DriftWatch(DriftSettings())
    fired = set()
    for number, start in enumerate(range(0, len(records), 2000), 1):
        window = records[start : start + 2000]
        watch.observe(window, model.scores(window.x).argmax(axis=1) if start else None)
        fired |= set(watch.report(Findings(str(number))))
        list(learner.learn(window, number, 1))
        model.load(learner.snapshot()[WEIGHTS])
    assert fired == set() if shuffled else "concept_drift" in fired
