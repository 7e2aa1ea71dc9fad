"""The cells of each preset: orders by client counts, and the defences on one order."""

from collections.abc import Iterator, Sequence
from functools import partial

from ..study import Draft, Table

ORDERS = ("ABCD", "BCDA", "CDAB", "DABC", "DCBA", "CBAD", "BADC", "ADCB")
"""The rotations of ABCD and of DCBA."""
CLIENTS = (2, 5, 10)
CENTRAL, JOINT, NO_DEFENCE = "central", "joint", "none"

# Usual values, chosen before any was run. The two objectives' come from a trial on seed 2.
DEFENCES: dict[str, Table] = {
    NO_DEFENCE: {},
    "weight-decay": {"learner": {"weight_decay": 5e-4}},
    "dropout": {"learner": {"dropout": 0.5}},
    "label-smoothing": {"learner": {"label_smoothing": 0.1}},
    "augmentation": {"learner": {"augment": "shift_flip"}},
    "relaxloss": {"learner": {"objective": "relaxloss"}, "objective": {"target_loss": 1.5}},
    "adversarial": {"learner": {"objective": "adversarial"}, "objective": {"weight": 3.0}},
    **{
        f"epsilon-{epsilon}": {"dp": {"epsilon": epsilon, "disjoint": True}}
        for epsilon in (1, 2, 5, 10)
    },
    # The network of DP and about its batches, a twentieth of a partition, but no clipping or noise.
    "epsilon-inf": {"learner": {"norm": "group", "batch_size": 600}},
}

_TITLES = {
    NO_DEFENCE: "No defence",
    "relaxloss": "RelaxLoss",
    "adversarial": "Adversarial regularisation",
}

_VARIED = frozenset(
    {"data.order", "federation.clients", "dp.epsilon", "dp.noise"}
    | {f"learner.{k}" for k in ("norm", "weight_decay", "dropout", "label_smoothing", "augment")}
)
_ONLY = {
    "data": ("path", "mixing", "concentration", "limit"),
    "federation": ("shards", "concentration", "local_epochs", "per_round", "min_clients"),
    "dp": ("delta", "clip", "rate", "steps", "divisor"),
}


def refusal(key: str) -> str | None:
    if key in _VARIED:
        return "the cells differ in it. Choose among them with --only, or use `privdrift run`"
    section, _, name = key.partition(".")
    if section in _ONLY and name not in _ONLY[section]:
        return f"of [{section}], the CIFAR-20 study takes {', '.join(_ONLY[section])}"
    return "the CIFAR-20 study runs none of those probes" if section == "probes" else None


def training_title(training: str) -> str:
    return "Centralised" if training == CENTRAL else f"{training.removeprefix('clients-')} clients"


def defence_title(defence: str) -> str:
    if defence.startswith("epsilon-"):
        return f"ε = {defence.removeprefix('epsilon-').replace('inf', '∞')}"
    return _TITLES.get(defence, defence.replace("-", " ").capitalize())


def _grid(
    base: Table,
    orders: Sequence[str] = ORDERS,
    clients: Sequence[int] = CLIENTS,
    defences: Sequence[str] = tuple(DEFENCES),
) -> Iterator[Draft]:
    for training, change in _trainings(clients).items():
        for order in orders:
            labels = {"training": training, "order": order}
            yield Draft(f"{training}/{order}", labels, _phases(training, order), base | change)
    for defence in defences:
        table = base | {name: base.get(name, {}) | keys for name, keys in DEFENCES[defence].items()}
        labels = {"training": CENTRAL, "order": ORDERS[0], "defence": defence}
        phases = _phases(CENTRAL if defence == NO_DEFENCE else defence, ORDERS[0])
        unused = ("learner.objective",) if "objective" in table else ()
        yield Draft(f"defence/{defence}", labels, phases, table, unused=unused)


def _trainings(clients: Sequence[int]) -> dict[str, Table]:
    return {CENTRAL: {}} | {f"clients-{n}": {"federation": {"clients": n}} for n in clients}


def _phases(learner: str, order: str) -> tuple[str, ...]:
    """Named by the partitions so far, so orders that start alike share them."""
    return tuple(f"{learner}.{order[: count + 1]}" for count in range(len(order)))


def _claims() -> Iterator[Draft]:
    """Two remarks of the paper, which gives no settings for them. These were chosen beforehand."""
    trainings = _trainings(CLIENTS)
    for training, change in ({JOINT: {}} | trainings).items():
        yield _claim("data", "scarce", training, change | {"data": {"limit": 500}}, seeds=5)
    for training in (JOINT, CENTRAL):
        yield _claim("data", "ample", training, {})
    for name, rate in (("adam", 0.001), ("sgd", 0.001), ("sgd", 0.01), ("sgd", 0.1)):
        learner = _SMALL["learner"] | {"optimiser": name, "learning_rate": rate}
        change = trainings["clients-10"] | {"learner": learner}
        yield _claim("optimiser", f"{name}-{rate}", "clients-10", change)


def _claim(claim: str, variant: str, training: str, change: Table, seeds: int = 1) -> Draft:
    labels = {"claim": claim, "variant": variant, "training": training, "order": ORDERS[0]}
    phases = _phases(f"{variant}.{training}", ORDERS[0])
    steps, varied = phases[-1:] if training == JOINT else phases, _VARIED_IN_CLAIMS
    return Draft(f"{variant}/{training}", labels, steps, _SMALL | change, seeds, unused=varied)


_VARIED_IN_CLAIMS = ("data.limit", "learner.optimiser", "learner.learning_rate")
_SMALL: Table = {"learner": {"model": "small_cnn", "epochs": 10}, "holdout": {"share": 0.1}}
PRESETS = {
    "paper": partial(_grid, {"learner": {"model": "efficientnet_b0", "epochs": 20}}),
    "cpu": partial(_grid, _SMALL),
    "claims": _claims,
    "smoke": partial(
        _grid,
        {
            "data": {"limit": 200},
            "learner": {"model": "small_cnn", "epochs": 2},
            "holdout": {"share": 0.25},
        },
        orders=("ABCD", "ADCB"),
        clients=(2,),
        defences=(NO_DEFENCE, "dropout", "epsilon-10"),
    ),
}
