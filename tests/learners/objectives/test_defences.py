"""RelaxLoss and adversarial regularisation: their formulas, and which records reach them."""

from collections import defaultdict
from dataclasses import replace
from math import log

import numpy as np
import pytest
import torch
from torch import nn, tensor

from privdrift.cli.config.loading import build_config
from privdrift.cli.run_folder.opening import run_of
from privdrift.learners.factory import build_learner, build_model
from privdrift.learners.federated.settings import FederationSettings
from privdrift.learners.interfaces import WEIGHTS
from privdrift.learners.networks.network import Network
from privdrift.learners.objectives.adversarial import adversarial
from privdrift.learners.objectives.nonmembers import set_aside
from privdrift.learners.objectives.relaxloss import relaxloss
from privdrift.learners.objectives.settings import ObjectiveSettings
from privdrift.learners.objectives.step import TrainingStep
from privdrift.learners.training.adversary import gain
from privdrift.streams import Batch, InputError, Schema
from support.objectives import AUDITED, learner_for, objects_in, recipe_for
from support.runs import run_jobs
from support.streams import ids_of, numbered

HOLDOUT = AUDITED.holdout
NOISE = Schema(("0", "1", "2"), (32,))
CHANCES, Y = np.array([[0.5, 0.4, 0.1], [0.2, 0.1, 0.7]]), np.array([0, 2])
CE = -(log(0.5) + log(0.7)) / 2
FLAT = np.array([[0.5, 0.25, 0.25], [0.15, 0.15, 0.7]])


def value_and_gradient(objective, settings, **more):
    logits = tensor(np.log(CHANCES), dtype=torch.float32, requires_grad=True)
    step = TrainingStep(logits, tensor(Y), settings=ObjectiveSettings(**settings), **more)
    loss = objective(nn.Identity(), step)
    loss.backward()
    return loss.item(), logits.grad.numpy()


@pytest.mark.parametrize(
    ("target", "epochs_done", "slope"),
    [
        (CE - 0.01, 0, CHANCES - np.eye(3)[Y]),
        (CE - 0.01, 1, CHANCES - np.eye(3)[Y]),
        (CE + 0.01, 2, np.eye(3)[Y] - CHANCES),
        (CE + 0.01, 3, CHANCES - FLAT),
    ],
    ids=["descent", "descent in an odd epoch", "ascent", "flattening"],
)
def test_relaxloss_has_the_papers_gradient_and_reports_the_cross_entropy(
    target, epochs_done, slope
):
    found = value_and_gradient(relaxloss, {"target_loss": target}, epochs_done=epochs_done)
    assert found[0] == pytest.approx(CE)
    assert found[1] == pytest.approx(slope / len(Y), abs=1e-6)


def test_the_adversarial_gradient_adds_that_of_the_log_of_the_adversarys_belief():
    # Log-odds of ln p make a belief of p / (1 + p), whose log has the slope 1 / (1 + p) in ln p.
    own = CHANCES[[0, 1], Y]
    found = value_and_gradient(adversarial, {"weight": 2}, adversary=lambda z, y: z[[0, 1], y])
    assert found[0] == pytest.approx(CE)
    slope = CHANCES - np.eye(3)[Y] + 2 * np.eye(3)[Y] / (1 + own[:, None])
    assert found[1] == pytest.approx(slope / len(Y), abs=1e-6)


def test_the_adversarys_gain_weighs_both_sides_alike():
    members, others = tensor([0.9, 0.6]), tensor([0.2])
    expected = ((log(0.9) + log(0.6)) / 2 + log(0.8)) / 2
    assert gain(members.logit(), others.logit()).item() == pytest.approx(expected)


def noise(count=400):
    """Labels that only memorising can fit, without the holdouts."""
    random = np.random.default_rng(0)
    x = random.normal(size=(count, *NOISE.shape)).astype(np.float32)
    records = Batch(x, random.integers(3, size=count), id=np.arange(count))
    return records[~HOLDOUT.roles(records).holdout]


def members_loss(name, objective):
    records, settings = noise(), {"model": "mlp", "epochs": 20}
    learner = learner_for(name, objective, schema=NOISE, **settings)
    list(learner.learn(records, 1, 1))
    model = build_model(recipe_for(name, objective, **settings), NOISE, "cpu", b"")
    model.load(learner.snapshot()[WEIGHTS])
    members = records[HOLDOUT.roles(records).member]
    return nn.functional.cross_entropy(tensor(model.scores(members.x)), tensor(members.y)).item()


def test_both_keep_a_model_from_memorising_noise():
    assert members_loss("adversarial", {"weight": 0}) < 0.05
    assert members_loss("adversarial", {"weight": 3}) > 0.4
    assert members_loss("relaxloss", {"target_loss": 0.7}) == pytest.approx(0.7, abs=0.2)


def test_non_members_are_the_given_share_of_whole_unaudited_units():
    count = 8000
    records = Batch(np.zeros((count, 1)), np.zeros(count, int), group=np.arange(count) // 2)
    aside = set_aside(recipe_for("adversarial", {"nonmembers": 0.3}), HOLDOUT, records)
    audited = HOLDOUT.roles(records).audited
    assert not aside[audited].any()
    assert aside[~audited].mean() == pytest.approx(0.3, abs=0.03)
    assert np.array_equal(aside[::2], aside[1::2])
    assert not set_aside(recipe_for("relaxloss"), HOLDOUT, records).any()


@pytest.mark.parametrize("clients", [None, 2])
def test_without_the_penalty_non_members_leave_no_trace_even_in_batch_normalisation(clients):
    recipe = recipe_for("adversarial", {"weight": 0}, model="small_cnn", epochs=2)
    recipe = replace(recipe, federation=FederationSettings(clients=clients))
    records = replace(objects_in("abc"), id=np.arange(72))
    aside = set_aside(recipe, HOLDOUT, records)

    def after(changed):
        learner = build_learner(recipe, Schema(("0", "1", "2"), (4, 4, 1)), b"key", b"", AUDITED)
        x = np.where(changed[:, None, None, None], 255 - records.x, records.x)
        list(learner.learn(replace(records, x=x), 1, 1))
        return learner.snapshot()

    plain, other = after(np.zeros(72, bool)), after(aside)
    assert plain[WEIGHTS] == other[WEIGHTS] != after(~aside)[WEIGHTS]
    assert plain != other  # the adversary saw them


def test_a_window_without_non_members_trains_on_the_cross_entropy_alone():
    records = noise(60)
    records = records[~set_aside(recipe_for("adversarial"), HOLDOUT, records)]
    learners = [learner_for(name, schema=NOISE) for name in ("erm", "adversarial")]
    assert len({next(learner.learn(records, 1, 1)) for learner in learners}) == 1
    assert len({learner.snapshot()[WEIGHTS] for learner in learners}) == 1


@pytest.mark.parametrize("name", ["relaxloss", "adversarial"])
@pytest.mark.parametrize(
    ("other", "cause"),
    [("dp.epsilon=1", "not known to split by unit"), ("learner.model=river.knn", "only torch")],
)
def test_dp_and_river_refuse_them(name, other, cause):
    with pytest.raises(InputError, match=cause):
        build_config({"data": {"name": "slab"}}, [f"learner.objective={name}", other])


@pytest.mark.parametrize("name", ["relaxloss", "adversarial"])
def test_in_a_run_every_member_trains_and_no_model_is_asked_about_a_holdout(
    name, tmp_path, monkeypatch
):
    trained, asked, forward = defaultdict(set), defaultdict(set), Network.forward

    def spy(network, x):
        (trained if network.training else asked)[network].update(ids_of(x).tolist())
        return forward(network, x)

    monkeypatch.setattr(Network, "forward", spy)
    chosen = f"learner.objective={name}", *["objective.target_loss=0.5"] * (name == "relaxloss")
    config, folder = run_jobs(tmp_path, *chosen, jobs=("replay", "learner", "references"))
    roles = run_of(config, folder).holdout.roles(numbered(0, 1800))
    train, member = (set(np.flatnonzero(rows).tolist()) for rows in (~roles.audited, roles.member))
    model, reference = trained
    assert trained[model] - train == member
    assert trained[reference] == trained[model] - member
    assert asked[model] <= train | member and asked[reference] <= train
    aside = train - trained[model]
    assert len(aside) / len(train) == pytest.approx(0.2 * (name == "adversarial"), abs=0.05)
    assert aside == asked[model] - trained[model] == asked[reference] - trained[reference]
