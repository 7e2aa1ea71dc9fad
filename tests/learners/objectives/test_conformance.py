"""What every objective must do on a stream."""

import importlib
import pkgutil
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
import torch

import privdrift.learners.objectives as package
from privdrift.learners.factory import build_learner
from privdrift.learners.federated.settings import FederationSettings
from privdrift.learners.interfaces import WEIGHTS
from privdrift.learners.networks.scoring import TorchModel
from privdrift.learners.objectives.settings import OBJECTIVES
from privdrift.streams import InputError
from support.objectives import AUDITED, learner_for, objects_in, recipe_for, schema_for
from support.runs import audits, run_jobs

every_objective = pytest.mark.parametrize("name", OBJECTIVES)
DEFENCES = "relaxloss", "adversarial"
DEVICES = ["cpu", *(["cuda"] if torch.cuda.is_available() else [])]


def accuracy(name, learner, **settings):
    model = TorchModel(recipe_for(name, **settings), schema_for(name), "cpu")
    model.load(learner.snapshot()[WEIGHTS])
    test = objects_in("abc", seed=9, schema=schema_for(name))
    return np.mean(model.scores(test.x).argmax(axis=1) == test.y)


def test_every_objective_in_the_package_is_registered():
    modules = {
        found.name: importlib.import_module(f"{package.__name__}.{found.name}")
        for found in pkgutil.iter_modules(package.__path__)
    }
    assert {n for n, module in modules.items() if callable(vars(module).get(n))} == set(OBJECTIVES)


@every_objective
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("device", DEVICES)
def test_it_learns_and_moves_every_stored_weight(name, precision, device):
    learner = learner_for(name, epochs=10, learning_rate=0.005, precision=precision, device=device)
    before = safetensors.numpy.load(learner.snapshot()[WEIGHTS])
    list(learner.learn(objects_in("abc", schema=schema_for(name)), 1, 1))
    after = safetensors.numpy.load(learner.snapshot()[WEIGHTS])
    assert not [n for n in before if "encoder" not in n and np.array_equal(before[n], after[n])]
    assert accuracy(name, learner) > 0.9


@every_objective
@pytest.mark.parametrize("device", DEVICES)
def test_restarts_change_nothing_where_domains_arrive_in_turn(name, device):
    settings = {"epochs": 2, "buffer": 30, "dropout": 0.1, "optimiser": "nesterov"}
    settings |= {"device": device} | ({} if name == "oracle" else {"augment": "shift_flip"})
    settings |= {"buffer": 0} if name == "adversarial" else {}
    calm, parts = learner_for(name, **settings), None
    for window, domain in enumerate("abc", 1):
        records = objects_in(domain, schema=schema_for(name))
        for epoch, _ in enumerate(calm.learn(records, window, 1), 1):
            shaken = learner_for(name, **settings)
            if parts:
                shaken.restore(parts)
            next(shaken.learn(records, window, epoch))
            parts = shaken.snapshot()
            assert parts == calm.snapshot()


@every_objective
def test_it_trains_on_what_there_is(name):
    model = "mlp" if name == "oracle" else "small_cnn"
    learner = learner_for(name, model=model, batch_size=2)
    whole = objects_in("abc", count=3, schema=schema_for(name))
    windows = {
        "a class absent from a domain": whole[(whole.y != 0) | (whole.domain != "b")],
        "one domain": whole[whole.domain == "a"],
        "one class": whole[whole.y == 1],
        "no class in two domains": whole[np.array([0, 4, 8])],
        "one record": whole[:1],
    }
    for window, (case, records) in enumerate(windows.items(), 1):
        before = learner.snapshot()[WEIGHTS]
        (loss,) = learner.learn(records, window, 1)
        assert 0 < loss < np.inf and learner.snapshot()[WEIGHTS] != before, case
    assert list(learner.learn(replace(whole[:0], domain=None, match=None), 9, 1)) == [None]


@every_objective
def test_it_can_be_federated(name):
    settings = {"epochs": 10, "learning_rate": 0.005, "batch_size": 12}
    recipe = replace(recipe_for(name, **settings), federation=FederationSettings(clients=2))
    learner = build_learner(recipe, schema_for(name), b"key", b"signing", AUDITED)
    learner.begin()
    before = safetensors.numpy.load(learner.snapshot()[WEIGHTS])
    records = objects_in("abc", schema=schema_for(name))
    list(learner.learn(replace(records, group=records.match), 1, 1))
    after = safetensors.numpy.load(learner.snapshot()[WEIGHTS])
    assert not [n for n in before if "encoder" not in n and np.array_equal(before[n], after[n])]
    assert accuracy(name, learner) > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("name", ["matchdg", "perfect_match"])
def test_a_run_on_domains_in_turn_is_audited_and_warns_of_nothing(name, tmp_path, caplog):
    data = "data.name=slab", "data.arrival=in_turn", "data.limit=300", "data.test_size=50"
    learner = f"learner.objective={name}", "learner.buffer=100", "learner.learning_rate=0.01"
    run_jobs(tmp_path / "run", *data, *learner, "monitor.every=2")
    last = audits(tmp_path / "run")[-1]
    assert last.one("accuracy", cohort="0.1", split="holdout").value > 0.85
    assert "partner" not in caplog.text


@pytest.mark.parametrize("name", sorted(set(OBJECTIVES) - {"erm", "oracle", *DEFENCES}))
def test_missing_domains_are_named_before_the_first_step(name):
    learner = learner_for(name)
    before = learner.snapshot()
    with pytest.raises(InputError, match=rf"objective {name} needs each record's domain.*data\.do"):
        next(learner.learn(replace(objects_in("ab"), domain=None), 1, 1))
    assert learner.snapshot() == before
