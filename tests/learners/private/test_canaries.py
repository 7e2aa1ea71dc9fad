from dataclasses import replace

import numpy as np
import pytest
import torch

from privdrift.attacks.epsilon import epsilon_from_scores
from privdrift.cli.run_folder.opening import run_of
from privdrift.learners.factory import build_model
from privdrift.learners.private.canaries import canaries_of, planted
from privdrift.learners.private.settings import DpSettings
from privdrift.learners.snapshots.model_sets import LEARNER, REFERENCES
from privdrift.streams import Batch, Schema
from privdrift.streams.categories import category_codes
from privdrift.streams.transport.evaluation import read_header
from privdrift.streams.transport.windows import follow_plan
from support.private import CANARY_RUN, VECTORS, Spy, recipe_of, switch_noise_off, vectors
from support.runs import run_jobs


def bound(config, folder, model_set, name):
    """From the first window's canaries, derived as an auditor would, without the learner."""
    with run_of(config, folder).connect() as stream:
        schema, (_, records) = read_header(stream).schema, next(follow_plan(stream, 1))
    canaries, store = (
        canaries_of(folder.key, config.dp, schema, 1, records),
        model_set.store(folder.path),
    )
    model = build_model(config.recipe, schema, "cpu", b"")
    model.load(store.read(store.manifest(1), f"{name}.safetensors"))
    chances = torch.tensor(model.scores(canaries.records.x)).log_softmax(dim=1).numpy()
    scores, member = chances[np.arange(len(chances)), canaries.records.y], canaries.member
    return epsilon_from_scores(scores[member], scores[~member], delta=1e-5, alpha=0.01)


def test_canaries_refute_a_learner_without_noise_and_never_reach_a_reference(tmp_path, monkeypatch):
    switch_noise_off(monkeypatch)
    run = run_jobs(tmp_path, *CANARY_RUN, jobs=("replay", "learner", "references"))
    assert LEARNER.store(tmp_path).manifest(1).facts["model"]["epsilon_spent"] <= 0.5
    assert bound(*run, LEARNER, "model") > 1.5
    assert bound(*run, REFERENCES, "offline-1") == 0


def test_canaries_do_not_refute_a_correct_learner(tmp_path):
    run = run_jobs(tmp_path, *CANARY_RUN, jobs=("replay", "learner"))
    assert bound(*run, LEARNER, "model") < 0.5


def test_canaries_follow_from_the_key_and_the_window_and_from_no_record():
    settings = DpSettings(noise=1, canaries=2000)
    one, same = (canaries_of(b"key", settings, VECTORS, 1, vectors(n, 9)) for n in (0, 5))
    assert np.array_equal(one.records.x, same.records.x)
    assert np.array_equal(one.member, same.member)
    assert one.member.mean() == pytest.approx(0.5, abs=0.04)
    for key, window in ((b"other", 1), (b"key", 2)):
        other = canaries_of(key, settings, VECTORS, window, vectors(0, 9))
        assert np.mean(one.member == other.member) == pytest.approx(0.5, abs=0.04)
        assert np.mean(one.records.y == other.records.y) == pytest.approx(1 / 3, abs=0.04)


def test_a_tables_canaries_keep_to_its_stated_bounds_and_categories():
    schema = Schema(("no", "yes"), (2,), ("town", "age"), categorical=(0,))
    settings = DpSettings(noise=1, canaries=99, bounds={"*": [20, 30]}, categories={"*": [1, 2]})
    like = Batch(np.zeros((0, 2)), np.zeros(0, int))
    towns, ages = canaries_of(b"key", settings, schema, 1, like).records.x.T
    assert set(towns) == set(category_codes("12"))
    assert 20 <= ages.min() < 21 < 29 < ages.max() <= 30


def test_a_canary_is_a_unit_of_its_own_even_with_a_real_records_content(monkeypatch):
    switch_noise_off(monkeypatch)
    recipe = recipe_of(noise=1.0, rate=1.0, divisor=1.0, clip=0.01, canaries=8)
    share = planted(b"key", recipe.dp, VECTORS, 1, replace(vectors(0, 1), id=None))
    copies = replace(share, x=np.ones_like(share.x), y=np.zeros_like(share.y))
    assert len(copies) > 1
    assert Spy(recipe).train(copies)[0].norm() == pytest.approx(0.01 * len(copies), rel=1e-3)
