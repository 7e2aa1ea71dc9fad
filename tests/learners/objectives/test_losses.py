"""Each loss against a case worked by hand. The network is the identity, so `x` is the logits."""

from dataclasses import replace
from math import exp, log, tanh

import pytest
import torch
from torch import nn, tensor
from torch.nn.functional import cross_entropy

from privdrift.learners.networks.network import build_network
from privdrift.learners.objectives import Minibatch
from privdrift.learners.objectives.csd import csd
from privdrift.learners.objectives.matchdg import contrastive
from privdrift.learners.objectives.settings import OBJECTIVES, ObjectiveSettings
from privdrift.learners.objectives.step import TrainingStep
from privdrift.learners.objectives.units import unit_losses
from privdrift.streams import Schema
from privdrift.streams.registry import resolve
from support.objectives import recipe_for
from support.runs import ROOT

LN2, LN3 = log(2), log(3)
# Class 0 has the probabilities 1/2, 3/4 and 1/4.
LOGITS = tensor([[0, 0], [LN3, 0], [0, LN3]])
ROW = TrainingStep(
    LOGITS, tensor([0, 0, 0]), tensor([0, 1, 2]), tensor([[0, 0, 1], [1, 2, 2]]), ramp=0.5
)
CE = (LN2 + log(4 / 3) + log(4)) / 3
M = (LN3**2 + LN3**2 + 2 * LN3**2) / 3
WITH_PLAIN = replace(
    ROW,
    x=torch.cat([LOGITS, tensor([[0, LN3]])]),
    y=tensor([0, 0, 0, 1]),
    plain=1,
    originals=tensor([[2, LN3]]),
)


def loss(name, step, **settings):
    step = replace(step, settings=ObjectiveSettings(**settings))
    return resolve(name, OBJECTIVES, "objective")(nn.Identity(), step).item()


@pytest.mark.parametrize("name", ["erm", "oracle"])
def test_the_plain_loss_is_the_mean_cross_entropy_against_smoothed_labels(name):
    assert loss(name, ROW) == pytest.approx(CE)
    one = TrainingStep(LOGITS[1:2], tensor([0]), smoothing=0.2)
    assert loss(name, one) == pytest.approx(0.9 * log(4 / 3) + 0.1 * log(4))


@pytest.mark.parametrize("name", ["random_match", "perfect_match"])
def test_matching_adds_the_ramped_mean_squared_distance_of_pairs(name):
    assert loss(name, ROW, weight=3) == pytest.approx(CE + 3 * 0.5 * M)
    assert loss(name, ROW, weight=0) == pytest.approx(CE)
    assert loss(name, replace(ROW, pairs=ROW.pairs[:, :0]), weight=3) == pytest.approx(CE)


def test_matchdg_adds_the_plain_batch_and_hybrid_its_distance_without_a_ramp():
    plain = CE + log(4 / 3)
    assert loss("matchdg", WITH_PLAIN, weight=3) == pytest.approx(plain + 1.5 * M)
    assert loss("matchdg", WITH_PLAIN, weight=0) == pytest.approx(plain)
    both = loss("hybrid", WITH_PLAIN, weight=3, augment_weight=5)
    assert both == pytest.approx(plain + 1.5 * M + 5 * 2**2)
    assert loss("hybrid", WITH_PLAIN, weight=0, augment_weight=0) == pytest.approx(plain)


def test_irm_averages_slopes_within_a_domain_and_their_squares_over_domains():
    # A record's slope is Σ p·z − z_y: here 0, −ln 3 / 4 and 3 ln 3 / 4.
    step = replace(ROW, domain=tensor([7, 7, 3]), epochs_done=2)
    penalty = ((LN3 / 8) ** 2 + (3 * LN3 / 4) ** 2) / 2
    assert loss("irm", step, weight=0.5) == pytest.approx(CE + 0.5 * penalty)
    assert loss("irm", step, weight=10, warmup=2) == pytest.approx((CE + 10 * penalty) / 10)
    assert loss("irm", step, weight=10, warmup=3) == pytest.approx(CE)
    assert loss("irm", step, weight=0) == pytest.approx(CE)


def test_irm_has_the_gradient_of_differentiating_twice():
    torch.manual_seed(0)
    z, y, domain = torch.randn(9, 4, requires_grad=True), torch.arange(9) % 4, torch.arange(9) % 2
    w = torch.ones((), requires_grad=True)
    risks = [cross_entropy(w * z[domain == d], y[domain == d], label_smoothing=0.1) for d in (0, 1)]
    penalty = sum(torch.autograd.grad(risk, w, create_graph=True)[0] ** 2 for risk in risks) / 2
    expected = cross_entropy(z, y, label_smoothing=0.1) + penalty
    step = TrainingStep(z, y, domain, settings=ObjectiveSettings(weight=1), smoothing=0.1)
    found = resolve("irm", OBJECTIVES, "objective")(nn.Identity(), step)
    torch.testing.assert_close(*(torch.autograd.grad(each, z)[0] for each in (found, expected)))


def test_csd_adds_a_mix_by_domain_and_the_heads_overlap_but_predicts_with_the_common_head():
    schema = Schema(("0", "1"), (2,), sources=("a", "b"))
    network = build_network(recipe_for("csd", model="support.plugins:linear"), schema).eval()
    values = {"weight": [[1.0, 0], [0, 1]], "bias": [0.0, 0], "common_share": [0.5]}
    values |= {"specific_weight": [[2.0, 0], [1, 0]], "specific_bias": [0.0, 3]}
    values |= {"specific_shares": [9, 0.25]}
    network.head.load_state_dict({name: tensor(value) for name, value in values.items()})
    # z0 = (1, 0) and z1 = (2, 4). The heads' products are 2 and 0.
    step = TrainingStep(tensor([[1.0, 0]]), tensor([0]), tensor([1]))
    common, mixed = log(1 + exp(-1)), log(1 + exp(2 * tanh(0.25) - tanh(0.5)))
    for weight, expected in ((1, common + mixed + 2**2 / 4), (0, common)):
        found = csd(network, replace(step, settings=ObjectiveSettings(weight=weight)))
        assert found.item() == pytest.approx(expected)
    assert network(step.x).tolist() == [[1, 0]]


def test_the_contrastive_loss_counts_both_orders_and_only_other_classes_as_negatives():
    features = tensor([[5.0, 0], [3, 4], [8, 6], [1, 0]])
    # The partners' cosine is 0.6. With the record of the other class they have 0.8 and 0.96.
    expected = (log(1 + exp(0.2 / 0.05)) + log(1 + exp(0.36 / 0.05))) / 2
    pair = tensor([[0], [1]])
    assert contrastive(features, tensor([0, 0, 1, 0]), pair).item() == pytest.approx(expected, 1e-5)
    assert contrastive(features, tensor([0, 0, 0, 0]), pair).item() == 0


def test_a_units_loss_pairs_only_its_own_matches_across_domains():
    logits = torch.cat([LOGITS, LOGITS, LOGITS[:1]]).requires_grad_()
    y, unit = torch.zeros(7, dtype=torch.long), tensor([0, 0, 0, 1, 1, 1, 2])
    columns = {"match": tensor([-4] * 7), "domain": tensor([0, 1, 2, 0, 1, 1, 2])}
    recipe = recipe_for("perfect_match", {"weight": 3})
    losses = unit_losses(recipe, logits, y, unit, **columns, ramp=0.5)
    assert losses.tolist() == pytest.approx([CE + 1.5 * M, CE + 1.5 * LN3**2, LN2])
    assert not torch.autograd.grad(losses[0], logits)[0][3:].any()
    apart = unit_losses(recipe, logits, y, unit, **columns | {"match": torch.arange(7)})
    assert apart.tolist() == pytest.approx([CE, CE, LN2])
    smoothed = unit_losses(recipe_for("erm", label_smoothing=0.2), LOGITS[1:2], y[:1], unit[:1])
    assert smoothed.item() == pytest.approx(0.9 * log(4 / 3) + 0.1 * log(4))
    assert unit_losses(recipe, logits[:0], y[:0], unit[:0]).shape == (0,)


def test_the_example_with_domains_takes_the_worst_ones_loss(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    worst = resolve("own_objective:worst_domain", OBJECTIVES, "objective")
    batch = Minibatch(LOGITS, ROW.y, tensor([5, 8, 8]))
    assert worst(nn.Identity(), batch).item() == pytest.approx((log(4 / 3) + log(4)) / 2)
