"""Match tables, and the steps that are made of them."""

from collections import Counter
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
import torch

from privdrift.learners.interfaces import WEIGHTS
from privdrift.learners.training import plain_descent
from privdrift.learners.training.augment import training_copies
from privdrift.learners.training.matching.table import NOBODY, draw_table, nearest_table
from privdrift.learners.training.schedule import by_rows
from privdrift.streams.registry import resolve
from support.objectives import learner_for, objects_in, recipe_for

CPU = torch.device("cpu")


@pytest.fixture
def steps(monkeypatch):
    """Every step that a learner takes."""
    seen = []

    def spying(*names):
        objective = resolve(*names)
        return lambda network, step: seen.append(step) or objective(network, step)

    monkeypatch.setattr(plain_descent, "resolve", spying)
    return seen


def places(x, records):
    known = {image.tobytes(): place for place, image in enumerate(records)}
    return np.array([known[image.tobytes()] for image in x.numpy()])


def pairs_of(steps, records):
    found = (places(step.x, records.x)[step.pairs.numpy()].T.tolist() for step in steps)
    return {tuple(sorted(pair)) for pairs in found for pair in pairs}


def ragged(seed, domains):
    random = np.random.default_rng(seed)
    return random.integers(5, size=300), random.geometric(3 / (domains + 2), 300) % domains


@pytest.mark.parametrize(("domains", "most"), [(1, 8), (4, 8), (4, 2), (40, 64)])
def test_a_row_has_one_kind_and_different_domains_and_every_record_has_a_row(domains, most):
    kind, domain = ragged(domains, domains)
    table = draw_table(kind, domain, most, seed=1)
    assert table.shape[1] <= min(most, 16)
    for row in table:
        row = row[: np.count_nonzero(row != NOBODY)]
        assert len(set(kind[row])) == 1 and len(set(domain[row])) == len(row)
        sizes = [np.sum((kind == kind[place]) & (domain == domain[place])) for place in row]
        assert sizes[0] == max(sizes)
    uses = np.bincount(table[table != NOBODY], minlength=300)
    assert uses.min() == 1 and (uses[table[:, 0]] == 1).all()
    for cell in set(zip(kind, domain, strict=True)):
        assert np.ptp(uses[(kind == cell[0]) & (domain == cell[1])]) <= 1


def test_the_original_draw_leaves_a_share_of_one_in_e_untrained():
    table = draw_table(np.zeros(8000, int), np.arange(8000) // 4000, 8, 1, with_replacement=True)
    assert sorted(table[:, 0]) == list(range(4000))
    assert 1 - len(set(table[:, 1])) / 4000 == pytest.approx(1 / np.e, abs=0.02)


def test_learned_partners_are_the_nearest_of_their_class_and_domain():
    y, domain = ragged(3, 4)
    features = np.random.default_rng(0).normal(size=(300, 3)) + 1000
    table = draw_table(y, domain, 8, seed=1)
    nearest = nearest_table(table, torch.tensor(features, dtype=torch.float32), y, domain)
    assert np.array_equal(nearest == NOBODY, table == NOBODY)
    for row, column in np.argwhere(table != NOBODY):
        rivals = (y == y[table[row, 0]]) & (domain == domain[table[row, column]])
        apart = np.linalg.norm(features - features[table[row, 0]], axis=1)
        assert nearest[row, column] == np.where(rivals, apart, np.inf).argmin()


@pytest.mark.parametrize("most", [4, 9, 64, 1000])
def test_steps_hold_whole_rows_with_all_their_pairs_and_at_most_a_batch(most):
    table = draw_table(*ragged(3, 4), most, seed=1)
    picks = by_rows(table, most, CPU)
    assert max(len(pick.places) for pick in picks) <= most
    assert sorted(torch.cat([pick.places for pick in picks])) == sorted(table[table != NOBODY])
    found = Counter(tuple(pair) for pick in picks for pair in pick.places[pick.pairs].T.tolist())
    assert found == Counter(pair for row in table for pair in combinations(row[row != NOBODY], 2))


def test_a_batch_of_eighty_is_sixteen_rows_of_five_domains():
    picks = by_rows(np.arange(10_000).reshape(2000, 5), 80, CPU)
    assert [(len(pick.places), pick.pairs.shape[1]) for pick in picks] == [(80, 160)] * 125


@pytest.mark.parametrize(
    ("name", "partners", "same", "all_train"),
    [
        ("erm", "redrawn", False, True),
        ("irm", None, False, True),
        ("random_match", None, True, True),
        ("random_match", "original", True, False),
    ],
)
def test_random_partners_are_drawn_as_often_as_asked(steps, name, partners, same, all_train):
    records = objects_in("abc")
    list(learner_for(name, {"partners": partners}, epochs=2).learn(records, 1, 1))
    first, second = pairs_of(steps[:3], records), pairs_of(steps[3:], records)
    assert (first == second, len(np.unique(list(first))) == 72) == (same, all_train)


def test_naming_domains_changes_nothing_for_erm():
    records, learners = objects_in("abc")[:50], [learner_for("erm"), learner_for("erm")]
    list(learners[0].learn(records, 1, 1))
    list(learners[1].learn(replace(records, domain=None, match=None), 1, 1))
    assert learners[0].snapshot() == learners[1].snapshot()


def test_matching_with_no_weight_trains_exactly_as_erm_on_the_same_rows():
    weights = []
    for name, more in (("erm", {}), ("random_match", {"weight": 0}), ("random_match", {})):
        learner = learner_for(name, {"partners": "fixed"} | more, epochs=2)
        list(learner.learn(objects_in("abc"), 1, 1))
        weights.append(learner.snapshot()[WEIGHTS])
    assert weights[0] == weights[1] != weights[2]


def test_perfect_partners_come_from_the_buffer_and_the_rest_train_alone(steps):
    records, learner = objects_in("ab"), learner_for("perfect_match", buffer=10)
    list(learner.learn(records[:24], 1, 1))
    assert not pairs_of(steps, records)
    steps.clear()
    list(learner.learn(records[24:], 2, 1))
    pairs = pairs_of(steps, records)
    assert len(pairs) == 10 and {other - one for one, other in pairs} == {24}
    assert sum(len(step.y) for step in steps) == 34


def test_a_run_that_can_never_pair_says_so_once(caplog):
    learner = learner_for("random_match")
    for window, domain in enumerate("abc", 1):
        list(learner.learn(objects_in(domain), window, 1))
    assert caplog.text.count("partners come from learner.buffer") == 1


def test_the_ramp_starts_again_in_each_window_and_the_warm_up_does_not(steps):
    learner = learner_for("irm", epochs=3)
    for window in (1, 2):
        list(learner.learn(objects_in("ab", count=6), window, 1))
    assert [step.ramp for step in steps] == [0.25, 0.5, 0.75] * 2
    assert [step.epochs_done for step in steps] == list(range(6))


@pytest.mark.parametrize(("epochs", "plain"), [(1, 24), (3, 8), (4, 8)])
def test_plain_batches_give_every_record_a_turn_in_its_window(steps, epochs, plain):
    records = objects_in("abc")
    list(learner_for("matchdg", epochs=epochs).learn(records, 1, 1))
    assert {(len(step.y), step.plain) for step in steps} == {(24 + plain, plain)}
    assert len(set(places(torch.cat([step.x[24:] for step in steps]), records.x))) == 72


def test_hybrid_trains_on_copies_drawn_once_and_compares_them_with_their_originals(steps):
    records = objects_in("abc")
    list(learner_for("hybrid", augment_once=True, epochs=2).learn(records, 1, 1))
    copies = training_copies(records.x, recipe_for("hybrid", augment_once=True).learner)
    assert not np.array_equal(copies, records.x)
    for step in steps:
        plain = places(step.x, copies)[-step.plain :]
        assert np.array_equal(places(step.originals, records.x), plain)
