import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from opacus.accountants import RDPAccountant
from scipy.stats import kstest

from privdrift.learners.factory import build_learner, build_model
from privdrift.learners.federated.settings import FederationSettings
from privdrift.learners.interfaces import WEIGHTS, LearnerContext
from privdrift.learners.private.noise import Randomness
from privdrift.streams import Batch, InputError, RunError
from privdrift.streams.transport.windows import WindowSettings
from support.private import VECTORS, Spy, recipe_of, switch_noise_off, vectors
from support.streams import bare_run

TINY = {"model": "support.private:tiny"}
NOBODY = vectors(0, 5)[:0]
pytestmark = pytest.mark.filterwarnings("ignore:Optimal order")


@cache
def opacus(noise, rate, steps, delta=1e-5):
    accountant = RDPAccountant()
    for _ in range(steps):
        accountant.step(noise_multiplier=noise, sample_rate=rate)
    return pytest.approx(accountant.get_epsilon(delta), rel=1e-9)


def learner_of(recipe):
    return build_learner(recipe, VECTORS, b"key", b"signing")


def test_empty_steps_count_as_opacus_counts_them():
    spy = Spy(recipe_of(TINY, noise=1.0, rate=0.01, steps=1000))
    assert spy.descent.facts()["epsilon_spent"] == 0
    assert len(spy.train(NOBODY)) == 1000
    facts = json.loads(json.dumps(spy.descent.facts()))
    assert facts["epsilon_spent"] == opacus(1.0, 0.01, 1000)
    assert facts | {"epsilon_spent": round(facts["epsilon_spent"], 2)} == {
        "epsilon_spent": 2.10,
        "delta": 1e-5,
        "epsilon_budget": None,
        "noise": 1.0,
        "steps": 1000,
        "private": True,
        "budget_spent": False,
    }


@pytest.mark.parametrize("clients", [None, 4])
def test_an_empty_step_is_noise_over_a_divisor_from_the_config(clients):
    sections = {
        "window": WindowSettings(size=400),
        "federation": FederationSettings(clients=clients),
    }
    recipe = recipe_of((), sections, noise=3.0, clip=2.0, rate=0.5, seed=1)
    first, second = Spy(recipe).train(NOBODY)
    assert first.std() == pytest.approx(3 * 2 / (0.5 * 400 / (clients or 1)), rel=0.02)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.02


def test_the_noise_is_gaussian_and_its_halves_are_independent():
    noise = Randomness(1, b"key", 1, 1).noise(200_001, 3.0, torch.device("cpu")).numpy()
    assert len(noise) == 200_001
    assert kstest(noise, "norm", (0, 3)).pvalue > 0.01
    assert np.mean(abs(noise) > 9) == pytest.approx(0.0027, rel=0.15)
    for power in (1, 2):
        assert abs(np.corrcoef(noise[:100_000] ** power, noise[100_001:] ** power)[0, 1]) < 0.01


def test_each_step_takes_each_unit_whole_by_a_coin_of_its_own():
    spy = Spy(recipe_of(TINY, noise=1.0, rate=0.2, steps=300, seed=1))
    records, taken = vectors(0, 80, group=np.arange(80) // 2), np.zeros((300, 80), bool)
    records.x[:, 0] = np.arange(80)

    def note(_, inputs):
        taken[len(spy.gradients), inputs[0][:, 0].long().numpy()] = True

    spy.network.register_forward_pre_hook(note)
    spy.train(records)
    assert np.array_equal(taken[:, ::2], taken[:, 1::2])
    counts = taken[:, ::2].sum(axis=1)
    assert counts.mean() == pytest.approx(40 * 0.2, abs=0.5)
    assert counts.var() == pytest.approx(40 * 0.2 * 0.8, rel=0.25)


def test_noise_is_fresh_at_each_start_unless_a_seed_marks_the_run():
    for seed in (None, 0):
        spies = [Spy(recipe_of(TINY, noise=1.0, steps=1, seed=seed)) for _ in range(2)]
        same = torch.equal(*(spy.train(NOBODY)[0] for spy in spies))
        assert (same, spies[0].descent.facts()["private"]) == (seed == 0, seed is None)


def test_fifty_steps_a_restart_and_fifty_more_equal_a_hundred():
    recipe = recipe_of(TINY | {"epochs": 2}, noise=1.1, rate=0.1, steps=50, seed=7)
    calm, stopped, resumed = (learner_of(recipe) for _ in range(3))
    assert list(calm.learn(vectors(0, 60), 1, 1)) == [None, None]
    next(stopped.learn(vectors(0, 60), 1, 1))
    assert stopped.facts()["epsilon_spent"] == opacus(1.1, 0.1, 50)
    resumed.restore(stopped.snapshot())
    list(resumed.learn(vectors(0, 60), 1, 2))
    assert resumed.facts()["epsilon_spent"] == opacus(1.1, 0.1, 100)
    assert resumed.snapshot() == calm.snapshot()


def test_a_calibrated_learner_learns_and_spends_its_budget_once_on_disjoint_windows():
    recipe = recipe_of(TINY | {"epochs": 2, "learning_rate": 0.05}, epsilon=2.0, rate=0.2)
    learner = learner_of(recipe)
    for window in (1, 2, 3):
        list(learner.learn(vectors(500 * window, 500 * window + 500), window, 1))
        facts = learner.facts()
        assert 1.99 < facts["epsilon_spent"] <= 2
        assert not facts["budget_spent"]
    assert facts["epsilon_spent"] == opacus(facts["noise"], 0.2, 10)
    model, test = build_model(recipe, VECTORS, "cpu", b""), vectors(0, 200)
    model.load(learner.snapshot()[WEIGHTS])
    assert np.mean(model.scores(test.x).argmax(axis=1) == test.y) > 0.9


def test_a_unit_trains_once_in_a_span_of_windows_also_after_a_restart(monkeypatch):
    switch_noise_off(monkeypatch)
    recipe = recipe_of(TINY, noise=2.0, rate=1.0, windows=3)
    old, new = vectors(0, 6, group=np.arange(6)), vectors(6, 9, group=np.arange(6, 9))
    returning = replace(vectors(20, 26), group=old.group)
    first, spy = Spy(recipe), Spy(recipe)
    first.train(old)
    spy.descent.restore(first.descent.parts())
    [alone] = Spy(recipe).train(new)
    assert torch.allclose(*spy.train(Batch.concat([returning, new]), 2), alone)
    assert not spy.train(Batch.concat([returning, new]), 3)[0].any()
    assert spy.descent.facts()["epsilon_spent"] == opacus(2.0, 1.0, 1)
    assert torch.allclose(*spy.train(new, 4), alone)
    assert spy.descent.facts()["epsilon_spent"] == opacus(2.0, 1.0, 2)


@pytest.mark.parametrize(("disjoint", "steps"), [(False, [4, 8, 12]), (True, [4, 4, 4])])
def test_the_budget_lasts_the_stated_windows_and_no_step_follows(disjoint, steps):
    spy = Spy(recipe_of(TINY, epsilon=3.0, rate=0.25, disjoint=disjoint, windows=3))
    for window, charged in enumerate(steps, 1):
        assert len(spy.train(vectors(0, 9), window)) == 4
        facts = spy.descent.facts()
        assert facts["epsilon_spent"] == opacus(facts["noise"], 0.25, charged)
        assert facts["budget_spent"] == (window == 3)
    assert 2.99 < facts["epsilon_spent"] <= 3
    assert spy.train(vectors(0, 9), 4) == []
    assert spy.descent.facts() == facts


def test_with_a_stated_noise_the_last_step_is_the_last_that_fits():
    spy = Spy(recipe_of(TINY, epsilon=3.0, noise=1.0, rate=0.05, steps=200))
    steps, facts = len(spy.train(NOBODY)), spy.descent.facts()
    assert facts["budget_spent"]
    assert opacus(1.0, 0.05, steps).expected <= 3 < opacus(1.0, 0.05, steps + 1).expected


def test_a_pass_that_was_released_and_is_redone_costs_twice_but_only_its_window(tmp_path):
    recipe, context = (
        recipe_of(TINY | {"epochs": 2}, epsilon=3.0, rate=0.25),
        LearnerContext(bare_run(tmp_path)),
    )
    crashing = Spy(recipe, context=context)
    stored = crashing.descent.parts()
    crashing.descent.open(NOBODY, 1, 2)(1)
    spy = Spy(recipe, context=context)
    spy.descent.restore(stored)
    assert len(spy.train(NOBODY, 1, 2)) == 4
    assert (spy.descent.facts()["steps"], spy.descent.facts()["budget_spent"]) == (8, False)
    assert len(spy.train(NOBODY, 2, 2)) == 8
    with pytest.raises(InputError, match="spent under other DP settings"):
        Spy(recipe_of(TINY, noise=9.0), context=context)
    next(tmp_path.glob("ledgers/*")).write_text("{")
    with pytest.raises(RunError, match=r"ledger .* is damaged"):
        Spy(recipe, context=context)


def test_windows_redone_from_a_backup_add_to_all_that_was_spent(tmp_path):
    recipe, context = recipe_of(TINY, noise=1.0, rate=0.25), LearnerContext(bare_run(tmp_path))
    spy = Spy(recipe, context=context)
    for window in (1, 2):
        spy.train(NOBODY, window)
    restored = Spy(recipe, context=context)
    restored.train(NOBODY, 1)
    assert restored.descent.facts()["steps"] == 8


def test_clients_are_calibrated_for_all_their_local_epochs():
    federation = FederationSettings(clients=2, local_epochs=3)
    recipe = recipe_of(TINY | {"epochs": 2}, {"federation": federation}, epsilon=3.0, rate=0.25)
    learner = learner_of(recipe)
    assert list(learner.learn(vectors(0, 20), 1, 1)) == [None, None]
    facts = learner.facts()
    assert facts["epsilon_spent"] == opacus(facts["noise"], 0.25, 24)
    assert 2.99 < facts["epsilon_spent"] <= 3


@pytest.mark.parametrize("noise", [2.2, 2.3, 2.4, 2.5])
def test_epsilon_is_opacuss_also_where_its_orders_skip_from_10_9_to_12(noise):
    spy = Spy(recipe_of(TINY, noise=noise, rate=1.0))
    spy.train(NOBODY)
    assert spy.descent.facts()["epsilon_spent"] == opacus(noise, 1.0, 1)
