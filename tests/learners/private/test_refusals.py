from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch

from privdrift.cli.config.loading import build_config
from privdrift.learners.factory import build_learner
from privdrift.learners.federated.settings import FederationSettings
from privdrift.learners.interfaces import WEIGHTS
from privdrift.learners.private.refusals import check_private, check_private_data
from privdrift.streams import Batch, InputError, Schema
from privdrift.streams.categories import category_codes
from privdrift.streams.holdout import HoldoutSettings
from support.private import VECTORS, Spy, recipe_of, vectors

TABLE = Schema(("0", "1"), (4,), ("Age", "town", "v[0]", "v[1]"), categorical=(1,))
STATED = {
    "noise": 1.0,
    "steps": 1,
    "classes": [1, 0.0],
    "bounds": {"age": [20, 80], "v": [-1, 1]},
    "categories": {"town": ["Ayr", 7.0]},
}
TOPIC = "data.name=topic data.topic=t data.label=y log.brokers=127.0.0.1:1 dp.noise=1"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("dp.clip=2", "dp.clip does nothing without"),
        ("dp.canaries=10", "dp.canaries does nothing without"),
        ("dp.epsilon=1 dp.disjoint=false", "as dp.windows"),
        ("dp.noise=1 dp.disjoint=false dp.windows=3", "dp.windows decides nothing"),
        ("dp.noise=1 dp.bounds={a=[2,1]}", "'a' needs a lower"),
        ("dp.noise=1 dp.bounds=a", "must be a TOML table"),
        ("dp.noise=1 learner.model=river.knn", "river"),
        ("dp.noise=1 learner.buffer=10", "learner.buffer"),
        ("dp.noise=1 learner.precision=bfloat16", "learner.precision"),
        ("dp.noise=1 learner.objective=random_match", "split by unit"),
        ("dp.noise=1 learner.objective=matchdg", "split by unit"),
        ("dp.noise=1 learner.objective=support.plugins:spying", "split by unit"),
        ("dp.noise=1 objective.partners=fixed", "objective.partners"),
        ("dp.noise=1 objective.weight=1", "would ignore objective.weight"),
        ("dp.noise=1 learner.objective=perfect_match holdout.unit=content", "holdout.unit"),
        ("dp.noise=1 data.name=file", "dp.classes"),
        ("dp.noise=1 data.name=file dp.classes=a,b data.path=.", "data.image_size"),
        (TOPIC, "data.classes and data.features"),
        (f"{TOPIC} data.classes=a,b data.features=x dp.classes=a,b", "Leave dp.classes out"),
    ],
)
def test_what_would_void_the_guarantee_or_be_ignored_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        config = build_config({}, keys.split())
        check_private(config.recipe)
        check_private_data(config.dp, config.data)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"noise": None, "epsilon": 0.05}, "no noise reaches dp.epsilon = 0.05"),
        ({"epsilon": 1.0, "rate": 1.0}, "already costs ε = 4.73"),
        ({"classes": [0]}, "labels '1', which dp.classes does not list"),
        ({"classes": [0, 1, 2]}, "lists '2', which no record has"),
        ({"bounds": {"v": [0, 1]}}, "columns 'Age' cannot be fitted"),
        ({"categories": {}}, "columns 'town' cannot be fitted"),
        ({"bounds": {"*": [0, 1], "Agee": [0, 1]}}, "names 'Agee', but"),
        ({"bounds": {"*": [0, 1], "town": [0, 1]}}, r"list it in data\.numeric"),
        ({"categories": {"town": list(range(65))}}, "more than the limit of 64"),
    ],
)
def test_an_unreachable_epsilon_or_an_unstated_column_is_refused_before_training(changes, message):
    with pytest.raises(InputError, match=message):
        build_learner(recipe_of(**STATED | changes), TABLE, b"key", b"")


def test_bounds_are_refused_where_nothing_is_encoded():
    with pytest.raises(InputError, match="no such numeric column"):
        Spy(recipe_of(noise=1.0, bounds={"*": [0, 1]}), VECTORS)


def test_a_table_is_encoded_as_the_config_states():
    encoder = Spy(recipe_of(**STATED), TABLE).network.encoder
    x = np.array([[80, code, 0, -1] for code in category_codes(["Ayr", "7", "Ely"])], np.float32)
    encoded = encoder(torch.tensor(x))
    # An even spread over a range has its ends √3 standard deviations from its middle.
    assert encoded[0, :3].tolist() == pytest.approx([3**0.5, 0, -(3**0.5)])
    assert encoded[:, 6:].argmax(dim=1).tolist() == [0, 1, 64]


@pytest.mark.parametrize("clients", [None, 2])
def test_no_record_shapes_the_encoder_that_a_snapshot_holds(clients):
    def encoder(learner):
        tensors = safetensors.torch.load(learner.snapshot()[WEIGHTS])
        return {name: t.tolist() for name, t in tensors.items() if "encoder" in name}

    recipe = replace(recipe_of(**STATED), federation=FederationSettings(clients=clients))
    learner = build_learner(recipe, TABLE, b"key", b"")
    before = encoder(learner)
    list(learner.learn(Batch(np.arange(40).reshape(10, 4), np.arange(10) % 2), 1, 1))
    assert encoder(learner) == before
    assert before["privdrift.encoder.mean"] == [50, 0, 0]


def test_starting_weights_with_another_encoder_are_refused(tmp_path):
    file = tmp_path / "start.safetensors"
    file.write_bytes(build_learner(recipe_of(), TABLE, b"key", b"").snapshot()[WEIGHTS])
    with pytest.raises(InputError, match=r"dp\.bounds"):
        build_learner(recipe_of({"weights": str(file)}, **STATED), TABLE, b"key", b"").begin()


@pytest.mark.parametrize("clients", [None, 2])
def test_a_group_is_not_split_into_units_by_content(clients):
    sections = {
        "holdout": HoldoutSettings(unit="content"),
        "federation": FederationSettings(clients=clients),
    }
    learner = build_learner(recipe_of((), sections, noise=1.0, steps=1), VECTORS, b"key", b"")
    with pytest.raises(InputError, match=r"Leave holdout\.unit out"):
        next(learner.learn(vectors(0, 8, group=np.arange(8) // 4), 1, 1))
    assert learner.facts().get("steps", 0) == 0
    next(learner.learn(vectors(0, 8), 1, 1))
    assert learner.facts()["steps"] == 1
