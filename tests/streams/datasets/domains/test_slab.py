from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from privdrift.streams import Batch, DataSettings, InputError
from privdrift.streams.datasets import load_dataset
from privdrift.streams.transport.evaluation import read_evaluation, read_header
from privdrift.streams.transport.planner import lead_plan
from privdrift.streams.transport.replay import ReplaySettings, replay
from support.streams import bare_run


def slab(seed=0, **keys):
    return load_dataset(DataSettings(name="slab", **keys), seed)


def whole(batches):
    return Batch.concat(list(batches()))


def slab_of(points):
    return np.floor((points.x[:, 1].astype(float) + 1.1) / (0.8 / 7 + 0.2)).astype(int)


@pytest.fixture(scope="module")
def many():
    points = whole(slab(test_size=10_000).evaluation)
    return points[points.split == "test"]


def test_each_domain_has_the_papers_numbers_and_targets_never_train():
    dataset = slab()
    records, others = whole(dataset.records), whole(dataset.evaluation)
    assert (dataset.schema.sources, dataset.size) == (("0", "0.1"), 2000)
    assert records.domain.tolist() == ["0", "0.1"] * 1000
    assert Counter(zip(others.domain, others.split, strict=True)) == {
        **{(name, "validation"): 250 for name in ("0", "0.1")},
        **{(name, "test"): 1000 for name in ("0", "0.1", "0.2", "0.9")},
        **{(name, "train"): 1000 for name in ("0.2", "0.9")},
    }
    assert len({*records.id, *others.id}) == len({*records.content(), *others.content()}) == 8500


@pytest.mark.parametrize("noise", ["0", "0.1", "0.2", "0.9"])
def test_the_slab_rule_scores_90_percent_and_the_sign_rule_loses_half_the_noise(many, noise):
    points = many[many.domain == noise]
    assert len(points) == 10_000
    assert np.mean((slab_of(points) % 2 == 0) == points.y) == pytest.approx(0.9)
    assert np.mean(abs(points.x[:, 0]) < 0.1) == pytest.approx(float(noise))
    assert np.mean((points.x[:, 0] > 0) == points.y) == pytest.approx(
        1 - float(noise) / 2, abs=0.02
    )


def test_points_fall_into_the_slabs_with_the_papers_chances(many):
    odd = np.array([0, 4, 0, 8, 0, 4, 0]) / 16
    chances = [
        0.9 * odd + 0.1 * np.array([4, 0, 4, 0, 4, 0, 4]) / 16,
        0.9 * np.array([1, 0, 7, 0, 7, 0, 1]) / 16 + 0.1 * odd,
    ]
    for label, expected in enumerate(chances):
        found = np.bincount(slab_of(many[many.y == label]), minlength=7)
        assert found / found.sum() == pytest.approx(expected, abs=0.01)
    within = many.x[:, 1] - (-1 + slab_of(many) * (0.8 / 7 + 0.2))
    assert (within.min(), within.max()) == pytest.approx((0, 0.8 / 7), abs=1e-4)


def test_a_match_is_one_label_and_one_slab(many):
    triples = set(zip(many.match, many.y, slab_of(many), strict=True))
    assert len(triples) == len(set(many.match)) == len({triple[1:] for triple in triples}) == 14


def test_a_domains_points_depend_on_the_seed_and_not_on_the_other_domains():
    def points(**keys):
        records = whole(slab(**keys).records)
        return records.x[records.domain == "0.1"].tolist()

    assert points() == points(sources=[0.3, "0.10"], targets=[1.0], arrival="in_turn")
    assert points() != points(seed=1)


@pytest.mark.parametrize(
    ("arrival", "windows"),
    [("interleaved", [{"0", "0.1"}]), ("in_turn", [{"0"}, {"0.1"}])],
)
def test_a_replay_gives_one_window_or_one_for_each_domain(tmp_path, arrival, windows):
    dataset, run = slab(arrival=arrival), bare_run(tmp_path, window=12_500)
    with run.connect() as stream:
        replay(stream, dataset, ReplaySettings())
        assert read_header(stream).schema == dataset.schema
        assert read_header(stream).schema.raw is True
        assert [set(batch.domain) for _, batch in lead_plan(stream, run.window, 1)] == windows
        assert sum(map(len, read_evaluation(stream))) == 6500


def test_a_raw_feature_may_not_be_missing(tmp_path):
    dataset = replace(slab(), records=lambda: [Batch(np.array([[0, np.nan]]), np.array([1]))])
    with bare_run(tmp_path).connect() as stream, pytest.raises(InputError, match="missing"):
        replay(stream, dataset, ReplaySettings())


def test_a_side_that_is_not_given_keeps_its_other_usual_domains():
    assert slab(targets=[0.1]).schema.sources == ("0",)
    assert set(whole(slab(sources=[0.2]).evaluation).domain) == {"0.2", "0.9"}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"sources": [1.5]}, "'1.5', but a domain of 'slab' is a noise level from 0 to 1"),
        ({"targets": ["nan"]}, "data.targets has 'nan'"),
        ({"sources": [0.1, "0.10"]}, "0.1 twice"),
        ({"sources": [0], "targets": ["0.0"]}, "in data.sources and data.targets"),
        ({"targets": [0, 0.1]}, "no domain to train on"),
        ({"image_size": 28}, "no use for data.image_size"),
        ({"order": "AB"}, "no use for data.order"),
    ],
)
def test_domains_and_keys_that_make_no_sense_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        slab(**keys)


@pytest.mark.parametrize("name", ["cifar20", "digits"])
def test_a_data_set_without_domains_refuses_targets(name):
    with pytest.raises(InputError, match=r"no use for data\.targets"):
        load_dataset(DataSettings(name=name, targets=["A"]), 0)
