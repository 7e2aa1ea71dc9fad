"""The cells of each preset: data sets by objectives, and the DP comparison."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ...learners.objectives.refusals import BY_UNIT
from ...learners.objectives.settings import ObjectiveSettings, defaults_of
from ..study import Draft, Table
from .tasks import ANGLES, COLOURED, DP, FASHION, MNIST, SLAB, XRAY, OodTask

EPSILONS = ("1", "2", "5", "10", "inf")
SITES = ("rsna", "chexpert", "nih")
STAND_IN, STAND_IN_SITES = "pneumoniamnist", ("C", "B", "A")
"""These sites have the shifts of those, in this order."""

_VARIED = frozenset(
    {"data.name", "data.sources", "data.targets", "dp.epsilon", "dp.noise", "objective.mask"}
    | {"learner.objective", "learner.norm", "learner.augment", "learner.augment_once"}
)
_ONLY = {
    "data": ("limit", "test_size", "image_size"),
    "holdout": (),
    "dp": ("delta", "clip", "rate", "steps", "divisor"),
    "probes": ("attacker_steps", "representation"),
}
_OF_IMAGES = ("data.image_size", "learner.model", "learner.weights")


def refusal(key: str) -> str | None:
    section, _, name = key.partition(".")
    if key in _VARIED:
        return "the cells differ in it. Choose among them with --only, or use `privdrift run`"
    if key == "data.path":
        return "each data set has its own. Name them as --data NAME=PATH"
    if section == "holdout" or key == "learner.buffer":
        return "this study trains on every record, in one window"
    if section in _ONLY and name not in _ONLY[section]:
        return f"of [{section}], this study takes {', '.join(_ONLY[section])}"
    return None


def paper() -> Iterator[Draft]:
    yield from _cells(SLAB, 10, data="slab")
    yield from _rotated({"mnist": MNIST, "fashion": FASHION}, COLOURED, 3, 3)
    yield from _xrays(XRAY, SITES, 5)


def cpu() -> Iterator[Draft]:
    yield from _cells(SLAB, 10, data="slab")
    mnist, fashion, coloured = (_small(task, 8) for task in (MNIST, FASHION, COLOURED))
    yield from _rotated({"mnist": mnist, "fashion": fashion}, coloured, 3, 1)
    # These are few, and at their learning rate eight epochs would be 300 tiny steps.
    stand_in = _small(XRAY.on(name=STAND_IN), XRAY.epochs)
    yield from _xrays(stand_in, STAND_IN_SITES, 1)


def smoke() -> Iterator[Draft]:
    slab = SLAB.shortened(3, 2).on(limit=200)
    mnist, coloured = (_small(task, 2, 1).on(limit=100) for task in (MNIST, COLOURED))
    for draft in (
        *_cells(slab, 2, data="slab"),
        *_cells(coloured, 1, data="coloured"),
        *_private(mnist, "mnist", 1, ("10", "inf")),
    ):
        yield replace(draft, table=_with(draft.table, probes={"attacker_steps": 100}))


PRESETS = {"paper": paper, "cpu": cpu, "smoke": smoke}


def _small(task: OodTask, epochs: int, match_epochs: int = 10) -> OodTask:
    objectives = tuple(dict.fromkeys((*task.objectives, "hybrid")))
    small = replace(task, model="small_cnn", objectives=objectives).on(image_size=28)
    return small.shortened(epochs, match_epochs)


def _rotated(
    tasks: Mapping[str, OodTask], coloured: OodTask, seeds: int, few: int
) -> Iterator[Draft]:
    """`few` seeds are for DP and for fewer source domains."""
    for name, task in tasks.items():
        yield from _cells(task, seeds, data=name, sources="5")
    yield from _cells(coloured, seeds, data="coloured")
    for name, task in tasks.items():
        yield from _private(task, name, few, EPSILONS)
    for name, task in tasks.items():
        for count in (3, 2):
            fewer = replace(task.on(sources=ANGLES[count]), sources=count)
            yield from _cells(fewer, few, data=name, sources=str(count))


def _xrays(task: OodTask, sites: Sequence[str], seeds: int) -> Iterator[Draft]:
    for site in sites:
        yield from _cells(task.on(targets=[site]), seeds, data="xray", target=site)


def _cells(task: OodTask, seeds: int, **labels: str) -> Iterator[Draft]:
    for objective in task.objectives:
        yield _draft(task, task.table(objective), seeds, labels | {"objective": objective})


def _private(task: OodTask, name: str, seeds: int, epsilons: Sequence[str]) -> Iterator[Draft]:
    for objective in BY_UNIT:
        for epsilon in epsilons:
            table = _with(task.table(objective), learner={"norm": "group"})
            if epsilon != "inf":
                table["objective"].pop("partners", None)  # a step takes whole base images
                table["dp"] = DP | {"epsilon": float(epsilon)}
            labels = {"data": name, "objective": objective, "epsilon": epsilon}
            yield _draft(task, table, seeds, labels)


def _draft(task: OodTask, table: Table, seeds: int, labels: Mapping[str, str]) -> Draft:
    forms = {"sources": "{}-sources", "target": "target-{}", "epsilon": "epsilon-{}"}
    words = [forms.get(name, "{}").format(value) for name, value in labels.items()]
    words = ["dp", *words] if "epsilon" in labels else words
    taken = set(defaults_of(labels["objective"])) - ({"partners"} if "dp" in table else set())
    unused = [f"objective.{key}" for key in ObjectiveSettings.model_fields if key not in taken]
    unused += _OF_IMAGES if task.files is None else ()
    return Draft("/".join(words), labels, (".".join(words),), table, seeds, task.files, unused)


def _with(table: Table, **sections: Table) -> Table:
    return table | {name: table[name] | keys for name, keys in sections.items()}
