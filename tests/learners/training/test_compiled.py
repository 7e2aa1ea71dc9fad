"""`learner.compile` in the whole learner. Inductor's own kernels are tried in test_device_path."""

from functools import partial

import pytest
import safetensors.torch
import torch
import torch._inductor.config

from privdrift.learners.interfaces import WEIGHTS
from privdrift.learners.private.settings import DpSettings
from privdrift.learners.recipe import Recipe
from privdrift.learners.settings import LearnerSettings
from privdrift.learners.training import compiled as compiling
from privdrift.learners.training.learner import TorchLearner
from privdrift.streams import InputError
from support.objectives import IMAGES, learner_for, objects_in, schema_for


@pytest.fixture(autouse=True)
def _forget_programs():
    torch.compiler.reset()
    yield
    torch.compiler.reset()


@pytest.mark.parametrize(
    ("objective", "settings"),
    [("erm", {"model": "small_cnn", "dropout": 0.2}), ("oracle", {}), ("hybrid", {})],
)
def test_a_run_may_turn_it_on_and_off_between_snapshots(objective, settings, monkeypatch):
    graphs = []

    def backend(graph, _):
        graphs.append(graph)
        return graph.forward

    real = torch.compile
    monkeypatch.setattr(torch, "compile", lambda n, mode, **rest: real(n, backend=backend, **rest))
    monkeypatch.setattr(compiling, "_REPEATABLE", ())  # one program for all sizes, as on a GPU
    build = partial(learner_for, objective, **settings)
    eager, parts = build(), None
    for window, compiled in enumerate((False, True, True, False), 1):
        records = objects_in("abc", 10 + window, window, schema_for(objective))
        learner = build(compile=compiled)
        if parts:
            learner.restore(parts)
        assert list(learner.learn(records, window, 1)) == list(eager.learn(records, window, 1))
        parts = learner.snapshot()
        assert parts == eager.snapshot()
    assert 1 <= len(graphs) <= 2
    assert not any("_orig_mod" in name for name in safetensors.torch.load(parts[WEIGHTS]))


def test_on_the_cpu_only_its_size_decides_how_a_step_is_computed(monkeypatch):
    sizes, real = [], torch.compile

    def backend(graph, inputs):
        sizes.extend(len(each) for each in inputs if each.dtype == torch.uint8)
        return graph.forward

    monkeypatch.setattr(torch, "compile", lambda n, mode, **rest: real(n, backend=backend, **rest))
    learner = learner_for("erm", compile=True, batch_size=24)
    for window, count in enumerate((5, 47, 40, 71), 1):
        next(learner.learn(objects_in("a", count), window, 1))
    assert sizes == [24, 23]


def test_a_missing_compiler_is_named_with_the_remedy():
    missing = {"cpp.cxx": ("/no/such/compiler",), "force_disable_caches": True}
    learner = learner_for("erm", compile=True)
    with (
        torch._inductor.config.patch(missing),
        pytest.raises(InputError, match=r"No working C\+\+ compiler.*learner\.compile = false"),
    ):
        next(learner.learn(objects_in("a"), 1, 1))


def test_it_is_refused_where_it_would_be_ignored():
    with pytest.raises(ValueError, match="csd's steps cannot be compiled"):
        LearnerSettings(objective="csd", compile=True)
    with pytest.raises(ValueError, match=r"only torch models take learner\.compile"):
        LearnerSettings(model="river.logistic", compile=True)
    recipe = Recipe(LearnerSettings(compile=True), dp=DpSettings(noise=1.0))
    with pytest.raises(InputError, match="DP's steps cannot be compiled"):
        TorchLearner(recipe, IMAGES, b"key")
