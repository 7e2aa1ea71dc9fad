"""All that a user's program may rely on, one fact a line, so that an addition changes no line.

`python -m support.surface`, run in tests/, adds the new lines to the pinned file. It removes none.
"""

import dataclasses
import functools
import importlib
import inspect
import json
import re
import tomllib
import typing
import zlib

import safetensors
import typer.main
import yaml
from pydantic import BaseModel
from sklearn.naive_bayes import GaussianNB

from privdrift.attacks.scores import ATTACKS
from privdrift.cli.config.fixed_keys import MOVABLE
from privdrift.cli.config.sections import Config
from privdrift.cli.main import app
from privdrift.dashboards.grafana.boards import dashboards
from privdrift.dashboards.kinds import DRIFT_KINDS, PRIVACY_KINDS, WARNING_KINDS
from privdrift.learners.factory import build_learner
from privdrift.learners.interfaces import WEIGHTS, FeatureModel
from privdrift.learners.objectives.settings import OBJECTIVES
from privdrift.learners.settings import MODELS, RIVER_MODELS
from privdrift.monitor import callbacks, compare_recipes
from privdrift.monitor.api.training_roles import TrainingRoles
from privdrift.monitor.catalogue import METRICS, PREFIX
from privdrift.monitor.explain.result import Explanation
from privdrift.monitor.probes import PROBES
from privdrift.streams import Schema
from privdrift.streams.datasets import DATASETS
from privdrift.studies import STUDIES
from privdrift.studies.study import load_study
from support import own_loop
from support.runs import ROOT

PINNED = ROOT / "tests/compatibility/surface.txt"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
INTERNAL = {"privdrift.monitor.Scene.task"}
"""Members and arguments of public names that are not public. docs/compatibility.md names each."""


@functools.cache
def surface():
    python = (line for line in (*_python(), *_returned()) if not _is_internal(line))
    commands = _commands(typer.main.get_command(app))
    return frozenset({*python, *commands, *_keys(), *_metrics(), *_names(), *_layers()})


def pinned():
    return set(PINNED.read_text().splitlines())


def _is_internal(line):
    """Of a line on Python: whether it is about one of `INTERNAL`, as a member or an argument."""
    return re.match(r"python ([\w.]+)", line.replace(" takes ", "."))[1] in INTERNAL


def _python():
    for package in PROJECT["tool"]["setuptools"]["packages"]:
        module = importlib.import_module(package)
        for name in getattr(module, "__all__", ()):
            yield from described(f"{package}.{name}", getattr(module, name))
    for method in (FeatureModel.scores, FeatureModel.features):
        yield from described(f"privdrift.monitor.Scene.model.{method.__name__}", method)


def _returned():
    """What the docs promise of objects that users are given, and that no public class shows."""
    yield from described("privdrift.monitor.Monitor.roles().may_train", TrainingRoles.may_train)
    yield from _fields("privdrift.monitor.Monitor.explain()", Explanation)
    for name in callbacks.__all__:
        if hasattr(getattr(callbacks, name)(None), "findings"):
            yield f"python privdrift.monitor.callbacks.{name}.findings"
    recipes = {"first": GaussianNB(), "second": GaussianNB()}
    rows = compare_recipes(own_loop.table(0, 200), recipes, label="y", id="key", seed=1).rows
    yield from (f"python privdrift.monitor.Comparison.rows has {key}" for key in rows[1])


def _fields(name, annotation):
    """Also those of the dataclasses within, which `--json` prints too."""
    for part in typing.get_args(annotation):
        yield from _fields(name, part)
    for field in dataclasses.fields(annotation) if dataclasses.is_dataclass(annotation) else ():
        yield f"python {name}.{field.name}"
        yield from _fields(f"{name}.{field.name}", field.type)


def described(name, thing):
    yield f"python {name}"
    if isinstance(thing, type):
        yield from _members(name, thing)
    elif callable(thing):
        yield from _parameters(name, thing)


def _members(name, kind):
    if issubclass(kind, BaseModel):
        yield from (f"python {name}.{field}" for field in kind.model_fields)
    elif issubclass(kind, Exception):
        yield f"python {name} is a {kind.__base__.__name__}"
    else:
        yield from _parameters(name, kind)
        if dataclasses.is_dataclass(kind):
            yield from (f"python {name}.{field.name}" for field in dataclasses.fields(kind))
        for member, value in vars(kind).items():
            if inspect.isroutine(value) and member in ("__enter__", "__getitem__", "__len__"):
                yield f"python {name}.{member}"
            elif not member.startswith("_"):
                function = inspect.isfunction(value) or isinstance(value, staticmethod)
                yield from described(f"{name}.{member}", getattr(kind, member) if function else 0)


def _parameters(name, function):
    given = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    needed = [p.name for p in given if p.default is p.empty and p.kind != p.VAR_KEYWORD]
    yield f"python {name} needs {', '.join(needed) or 'nothing'}"
    for place, each in enumerate(given, 1):
        where = f" at {place}" if each.kind == each.POSITIONAL_OR_KEYWORD else ""
        yield f"python {name} takes {each.replace(annotation=each.empty)}{where}"


def _commands(command, name="privdrift"):
    needed = [p.opts[0] for p in command.params if p.required]
    yield f"command {name} needs {', '.join(needed) or 'nothing'}"
    arguments = [p for p in command.params if p.param_type_name == "argument"]
    for place, argument in enumerate(arguments, 1):
        yield f"command {name} takes {argument.name} at {place}"
    for option in (p for p in command.params if p not in arguments):
        for flag in (*option.opts, *option.secondary_opts):
            yield f"command {name} takes {flag}{'' if option.is_flag else ' VALUE'}"
        if not option.is_flag and option.default is not None:
            yield f"command {name} {option.opts[0]} defaults to {option.default}"
    for word, inner in getattr(command, "commands", {}).items():
        yield from _commands(inner, f"{name} {word}")


def _keys(model=Config, prefix=""):
    for name, field in model.model_fields.items():
        key = prefix + name
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            yield from _keys(field.annotation, f"{key}.")
            continue
        default = field.get_default(call_default_factory=True)
        yield f"config {key} defaults to {json.dumps(default, default=str)}"
        yield from (f"config {key} takes {json.dumps(v)}" for v in _choices(field.annotation))
        if key in MOVABLE:
            yield f"config {key} may change at a resume"


def _choices(annotation):
    if typing.get_origin(annotation) is typing.Literal:
        return typing.get_args(annotation)
    return [choice for part in typing.get_args(annotation) for choice in _choices(part)]


def _metrics():
    for metric in METRICS.values():
        for suffix in ("", *(f"_{end}" for end in metric.bounds)):
            yield f"metric {PREFIX}{metric.name}{suffix}{{{', '.join(('run', *metric.labels))}}}"


def _names():
    rules = yaml.safe_load((ROOT / "deploy/prometheus/privdrift.rules.yml").read_text())
    folders = PROJECT["tool"]["setuptools"]["package-dir"].values()
    text = "".join(file.read_text() for name in folders for file in (ROOT / name).rglob("*.py"))
    boards = list(dashboards())
    # The monitor has no list of these labels' values, but the rules and panels select every one.
    selected = re.findall(r'\b(cause|stage)=\\"(\w+)', json.dumps([rules, boards]))
    kinds = {
        "alert": (*PRIVACY_KINDS, *WARNING_KINDS, *DRIFT_KINDS),
        "attack": ATTACKS,
        "dashboard": [board["uid"] for board in boards],
        "dataset": DATASETS,
        "extra": set(PROJECT["project"]["optional-dependencies"]) - {"dev"},
        "label": [f"{label} takes {value}" for label, value in selected],
        "model": (*MODELS, *RIVER_MODELS),
        "objective": OBJECTIVES,
        "preset": [f"{name} {preset}" for name in STUDIES for preset in load_study(name).presets],
        "probe": PROBES,
        "rule": [rule["alert"] for group in rules["groups"] for rule in group["rules"]],
        "variable": re.findall(r'"(PRIVDRIFT_[A-Z_]+)"', text),
    }
    return [f"{kind} {name}" for kind, names in kinds.items() for name in names]


def _layers():
    """Stored weights load only into the same names and shapes."""
    for name in MODELS:
        shape = (6,) if name in ("mlp", "slab") else (32, 32, 3)
        recipe = Config.model_validate({"learner": {"model": name, "device": "cpu"}}).recipe
        learner = build_learner(recipe, Schema(("a", "b"), shape), b"key", b"key")
        learner.begin()
        tensors = safetensors.deserialize(learner.snapshot()[WEIGHTS])
        layers = json.dumps(sorted((layer, tensor["shape"]) for layer, tensor in tensors))
        yield f"weights of {name} are laid out as {zlib.crc32(layers.encode()):08x}"


if __name__ == "__main__":
    known = pinned() if PINNED.exists() else set()
    PINNED.write_text("".join(f"{line}\n" for line in sorted(known | surface())))
