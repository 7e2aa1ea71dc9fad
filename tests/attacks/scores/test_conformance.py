"""What every registered attack promises."""

import inspect
import pkgutil
from dataclasses import fields, replace
from importlib import import_module

import numpy as np
import pytest
from scipy.stats import rankdata
from sklearn.metrics import roc_auc_score

import privdrift.attacks.scores as package
from privdrift.attacks.evidence import Evidence
from privdrift.attacks.scores.margin import own_margins


def with_signals(attack):
    """An attack of another task, whose signals follow the margins here."""

    def score(evidence):
        margins = own_margins(evidence)
        signals = {"zlib": 20 + evidence.labels, "min_k": margins, "min_k_plus": margins}
        signals["rank_error"] = -margins
        return attack.score(replace(evidence, signals=signals))

    return replace(attack, score=score) if attack.signals else attack


ATTACKS = {name: with_signals(attack) for name, attack in package.ATTACKS.items()}
pytestmark = pytest.mark.filterwarnings("error")
every_attack = pytest.mark.parametrize("name", ATTACKS)
CLASSES = 6


def simulate(rows=600, leak=0.0, seed=0):
    """Classes differ strongly in difficulty, and training adds `leak` to the true logit."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(CLASSES, size=rows)
    member = rng.random(rows) < 0.5
    ease = 1.5 * labels + rng.normal(size=rows)
    logits = rng.normal(scale=0.5, size=(rows, CLASSES))
    logits[np.arange(rows), labels] += ease + leak * member
    untrained = ease - np.log(CLASSES - 1) + rng.normal(scale=0.5, size=(7, rows))
    trained = rng.permuted(np.tile([[True], [True], [False], [False]], rows), axis=0)
    return Evidence(
        logits,
        labels,
        prior=untrained[0],
        offline=untrained[1:3],
        online=untrained[3:] + max(leak, 1.0) * trained,
        online_trained=trained,
        member=member,
        unit=np.array([f"u{row}" for row in range(rows)]),
        cohort=np.arange(rows) % 2,
        perturbed=untrained[:3] + rng.normal(size=(3, rows)),
        distant=ease / 2 + rng.normal(size=(2, rows)),
    )


def take(evidence, rows):
    arrays = {field.name: getattr(evidence, field.name) for field in fields(evidence)}
    others = arrays.keys() - {"logits", "margins", "signals"}
    taken = {name: arrays[name][..., rows] for name in others}
    return Evidence(logits=evidence.logits[rows], **taken)


def scored_rows(name):
    """The rows that have a score when nothing is wrong with them."""
    return ~np.isnan(ATTACKS[name].score(simulate()))


def interval_covers_half(scores, member):
    """DeLong's 95% interval, written out here so as not to lean on the code under test."""
    known = ~np.isnan(scores)
    ranks, member = rankdata(scores[known]), member[known]
    sides = [
        (ranks[side] - rankdata(scores[known][side])) / (~side).sum() for side in (member, ~member)
    ]
    variance = sum(side.var(ddof=1) / len(side) for side in sides)
    return abs(sides[0].mean() - 0.5) <= 1.96 * np.sqrt(variance)


def test_every_function_of_evidence_is_registered():
    found = {
        function
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
        for name, function in inspect.getmembers(import_module(module.name), inspect.isfunction)
        if not name.startswith("_") and list(inspect.signature(function).parameters) == ["evidence"]
    }
    assert found - {own_margins} == {attack.score for attack in package.ATTACKS.values()}


@every_attack
def test_what_an_attack_declares_is_enough_to_score_every_row_that_it_is_not_fitted_on(name):
    attack, full = ATTACKS[name], simulate()
    trained = np.arange(attack.online)[:, None] % 2 == np.arange(600) % 2
    evidence = Evidence(
        full.logits.astype(np.float32),
        full.labels,
        prior=full.prior if attack.prior else None,
        offline=full.offline[: attack.offline] if attack.offline else None,
        online=full.online[: attack.online] if attack.online else None,
        online_trained=trained if attack.online else None,
        member=full.member if attack.fitted else None,
    )
    scores = attack.score(evidence)
    assert (scores.shape, scores.dtype) == ((600,), np.float64)
    assert np.isfinite(scores).sum() == (
        540 if name == "learned" else 300 if attack.fitted else 600
    )


@every_attack
def test_members_of_a_leaky_model_score_higher(name):
    evidence = simulate(rows=2000, leak=3.0)
    scores = ATTACKS[name].score(evidence)
    known = ~np.isnan(scores)
    floor = 0.52 if name == "correctness" else 0.7
    assert roc_auc_score(evidence.member[known], scores[known]) > floor


@every_attack
@pytest.mark.parametrize("anonymous", [False, True])
def test_scores_do_not_depend_on_row_order(name, anonymous):
    evidence = simulate(leak=1.0)
    order = np.random.default_rng(1).permutation(600)
    pair = [evidence, take(evidence, order)]
    plain, shuffled = (ATTACKS[name].score(replace(e, unit=None) if anonymous else e) for e in pair)
    np.testing.assert_allclose(shuffled, plain[order], rtol=1e-8, atol=1e-10)


@pytest.mark.parametrize("name", [n for n, a in ATTACKS.items() if not a.fitted])
def test_a_score_does_not_depend_on_other_rows_with_the_fewest_references(name):
    full = simulate(leak=1.0)
    trained = np.array([[True] * 600, [False] * 600])
    evidence = replace(
        full, offline=full.offline[:1], online=full.online[:2], online_trained=trained
    )
    few = ATTACKS[name].score(take(evidence, np.arange(10)))
    np.testing.assert_array_equal(few, ATTACKS[name].score(evidence)[:10])


@pytest.mark.parametrize("name", [name for name in ATTACKS if name != "correctness"])
def test_saturated_probabilities_do_not_tie(name):
    evidence = simulate(leak=1.0)
    saturated = replace(
        evidence,
        logits=evidence.logits + 100 * np.eye(CLASSES)[evidence.labels],
        prior=evidence.prior + 100,
        offline=evidence.offline + 100,
        online=evidence.online + 100,
        perturbed=evidence.perturbed + 100,
    )
    scores = ATTACKS[name].score(saturated)[scored_rows(name)]
    assert len(np.unique(scores)) == len(scores)


@every_attack
@pytest.mark.parametrize("share", [0.1, 1.0])
def test_zero_probabilities_still_give_scores(name, share):
    evidence, rng = simulate(), np.random.default_rng(2)

    def certain(margins):
        infinities = rng.choice([-np.inf, np.inf], margins.shape)
        return np.where(rng.random(margins.shape) < share, infinities, margins)

    zero = rng.random(evidence.logits.shape) < max(share, 0.5)
    zero[np.arange(600), rng.integers(CLASSES, size=600)] = False
    hard = replace(
        evidence,
        logits=np.where(zero, -np.inf, evidence.logits),
        prior=certain(evidence.prior),
        offline=certain(evidence.offline),
        online=certain(evidence.online),
        perturbed=certain(evidence.perturbed),
        distant=certain(evidence.distant),
    )
    np.testing.assert_array_equal(~np.isnan(ATTACKS[name].score(hard)), scored_rows(name))


@every_attack
def test_a_nan_output_costs_only_its_own_row_a_score(name):
    evidence = simulate()
    evidence.logits[:20, 0] = np.nan
    expected = scored_rows(name) & (np.arange(600) >= 20)
    np.testing.assert_array_equal(~np.isnan(ATTACKS[name].score(evidence)), expected)


@every_attack
@pytest.mark.parametrize("rows", [0, 1, 2])
def test_tiny_pools_give_one_value_a_row(name, rows):
    assert ATTACKS[name].score(take(simulate(), np.arange(rows))).shape == (rows,)


@every_attack
def test_an_attack_leaves_its_evidence_as_it_was(name):
    evidence = simulate()
    ATTACKS[name].score(evidence)
    np.testing.assert_equal(vars(evidence), vars(simulate()))


@pytest.mark.parametrize(
    ("name", "anonymous"),
    [(name, False) for name in ATTACKS] + [(n, True) for n, a in ATTACKS.items() if a.fitted],
)
def test_placebo_intervals_cover_one_half(name, anonymous):
    evidence, rng = simulate(), np.random.default_rng(3)
    if anonymous:
        evidence = replace(evidence, unit=None)
    covered = 0
    for _ in range(200):
        coins = rng.random(600) < 0.5
        covered += interval_covers_half(ATTACKS[name].score(replace(evidence, member=coins)), coins)
    assert covered >= 180


@pytest.mark.parametrize("name", [n for n, a in ATTACKS.items() if a.fitted and n != "learned"])
def test_an_attack_fitted_on_half_never_sees_the_truth_of_a_unit_that_it_scores(name):
    evidence = replace(simulate(leak=1.0), unit=(np.arange(600) // 3).astype(str))
    scores = ATTACKS[name].score(evidence)
    scored = ~np.isnan(scores)
    assert set(evidence.unit[scored]).isdisjoint(evidence.unit[~scored])
    flipped = replace(evidence, member=evidence.member ^ scored)
    np.testing.assert_array_equal(ATTACKS[name].score(flipped), scores)


def test_the_learned_attack_scores_no_unit_with_the_help_of_its_own_coin():
    evidence = replace(simulate(leak=1.0), unit=(np.arange(600) // 3).astype(str))
    scores, changed = ATTACKS["learned"].score(evidence), 0
    for unit in map(str, range(25)):
        own = evidence.unit == unit
        again = ATTACKS["learned"].score(replace(evidence, member=evidence.member ^ own))
        np.testing.assert_array_equal(again[own], scores[own])
        changed += not np.array_equal(again, scores, equal_nan=True)
    assert changed >= 15
