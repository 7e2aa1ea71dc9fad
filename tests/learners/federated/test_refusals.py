import pytest

from privdrift.learners.federated import refusals
from privdrift.learners.federated.refusals import (
    check_federation,
    check_installed,
    check_surroundings,
)
from privdrift.learners.federated.settings import FederationSettings
from privdrift.learners.private.settings import DpSettings
from privdrift.learners.recipe import Recipe
from privdrift.learners.settings import LearnerSettings
from privdrift.streams import InputError
from privdrift.streams.dataset import DataSettings
from privdrift.streams.log.settings import LogSettings

BY_SITE = {"clients": 2, "shards": "column", "column": "site"}


def recipe_of(federation, model="mlp", **dp):
    stored = FederationSettings(**federation).model_dump(mode="json")
    return Recipe(LearnerSettings(model=model), FederationSettings(**stored), DpSettings(**dp))


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        (recipe_of({"local_epochs": 2}), "federation.local_epochs has no effect on centralised"),
        (recipe_of({"engine": "flower"}), "Set federation.clients"),
        (recipe_of({"clients": 2}, "river.knn"), "river.knn has none to average"),
        (recipe_of({"clients": 2, "concentration": 1}), 'without federation.shards = "dirichlet"'),
        (recipe_of({"clients": 2, "column": "site"}), 'without federation.shards = "column"'),
        (recipe_of({"clients": 2, "timeout": 5}), 'without federation.engine = "flower"'),
        (recipe_of({"clients": 2, "shards": "column"}), "needs its name as federation.column"),
        (recipe_of({"clients": 2, "per_round": 3}), "there are 2 clients"),
        (recipe_of({"clients": 4, "per_round": 2, "min_clients": 3}), "asks only 2"),
        (recipe_of(BY_SITE | {"values": ["a"]}), "each of the 2 clients"),
        (recipe_of(BY_SITE | {"values": ["a", "a"]}), "1 different ones in 2 places"),
        (recipe_of(BY_SITE, noise=1), "void the guarantee.*differ in column"),
        (recipe_of({"clients": 2, "shards": "dirichlet"}, noise=1), "differ in class"),
    ],
)
def test_what_cannot_work_or_would_be_ignored_is_refused(recipe, message):
    with pytest.raises(InputError, match=message):
        check_federation(recipe)


def test_a_tables_column_must_travel_with_its_records():
    def check(**columns):
        data = DataSettings(name="file", label="y", **columns)
        check_surroundings(recipe_of(BY_SITE), data, LogSettings())

    check(attributes=["site"])
    with pytest.raises(InputError, match=r"List it in data\.attributes"):
        check()
    with pytest.raises(InputError, match='Write "domain" for it'):
        check(domain="site")


def test_flower_needs_kafka_and_its_extra(monkeypatch):
    recipe = recipe_of({"clients": 2, "engine": "flower"})
    with pytest.raises(InputError, match=r"Name the brokers as log\.brokers"):
        check_surroundings(recipe, DataSettings(), LogSettings())
    monkeypatch.setattr(refusals, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"pip install '\.\[flower\]'"):
        check_installed(recipe)
