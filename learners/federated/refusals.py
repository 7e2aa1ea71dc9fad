"""What a federation cannot do, or would ignore. Checking does not import torch."""

from importlib.util import find_spec

from ...streams.dataset import DataSettings
from ...streams.errors import InputError
from ...streams.installation import installing
from ...streams.log.settings import LogSettings
from ..recipe import Recipe

_NEEDS = {
    "concentration": ("shards", "dirichlet"),
    "column": ("shards", "column"),
    "values": ("shards", "column"),
    "timeout": ("engine", "flower"),
    "superlink": ("engine", "flower"),
}


def check_federation(recipe: Recipe) -> None:
    settings = recipe.federation
    # By value, since a stored config lists every key.
    given = list(settings.model_dump(exclude_defaults=True))
    if settings.clients is None:
        if given:
            raise InputError(
                f"federation.{given[0]} has no effect on centralised training. Set "
                "federation.clients, or leave it out."
            )
        return
    if recipe.learner.river:
        raise InputError(
            f"clients average their weights, and {recipe.learner.model} has none to average. "
            "Choose a torch model, or leave [federation] out."
        )
    for key, (switch, value) in _NEEDS.items():
        if key in given and getattr(settings, switch) != value:
            raise InputError(
                f'federation.{key} has no effect without federation.{switch} = "{value}". Set '
                "that, or leave it out."
            )
    if settings.asked > settings.clients:
        raise InputError(
            f"federation.per_round is {settings.asked}, but there are {settings.clients} clients. "
            "Lower it."
        )
    if settings.quorum > settings.asked:
        raise InputError(
            f"federation.min_clients is {settings.quorum}, but a round asks only {settings.asked} "
            "clients. Lower it."
        )
    _check_shards(recipe)


def check_surroundings(recipe: Recipe, data: DataSettings, log: LogSettings) -> None:
    """What the other sections must provide."""
    settings = recipe.federation
    if settings.column and data.name in ("file", "topic"):
        named = {"domain": data.domain, "cohort": data.cohort or data.time, "group": data.group}
        columns = {name: source for name, source in named.items() if source}
        if settings.column not in (*columns, *data.attributes):
            alias = next((n for n, source in columns.items() if source == settings.column), None)
            remedy = f'Write "{alias}" for it' if alias else "List it in data.attributes"
            raise InputError(
                f"federation.column is {settings.column!r}, but records carry no column by that "
                f"name. {remedy}."
            )
    if settings.flower and log.brokers is None:
        raise InputError(
            "Flower's clients read their shards from Kafka. Name the brokers as log.brokers, or "
            "leave federation.engine out."
        )


def check_installed(recipe: Recipe) -> None:
    """Only a process that trains needs Flower."""
    if recipe.federation.flower and find_spec("flwr") is None:
        raise InputError(
            f'federation.engine = "flower" needs Flower. {installing("flower")}, or leave '
            "federation.engine out."
        )


def _check_shards(recipe: Recipe) -> None:
    settings = recipe.federation
    if settings.shards == "column" and not settings.column:
        raise InputError('federation.shards = "column" needs its name as federation.column.')
    counts = {len(settings.values), len(set(settings.values))}
    if settings.values and counts != {settings.clients}:
        raise InputError(
            f"federation.values must give each of the {settings.clients} clients a value of its "
            f"own, but it lists {len(set(settings.values))} different ones in "
            f"{len(settings.values)} places."
        )
    if recipe.dp.enabled and settings.shards != "equal":
        by = "class" if settings.shards == "dirichlet" else "column"
        raise InputError(
            f'federation.shards = "{settings.shards}" would void the guarantee of [dp]: a unit '
            f"whose records differ in {by} would be trained on by two clients, and each would "
            "spend the whole budget on it. Leave federation.shards out."
        )
