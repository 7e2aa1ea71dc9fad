"""Small runs of every kind, stopped part of the way, to be kept as a release stored them.

`begin` is run once, by `tests/compatibility/store.py`. `restore` and `resume` are what a user does
with a later release, so they must keep working on every archive.
"""

import json
from importlib import import_module

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from privdrift.monitor import Monitor, compare_recipes
from privdrift.streams import Batch, Dataset, Schema
from support import own_loop, stored_learners, studies
from support.runs import ROOT
from support.stored_base import Stored
from support.stored_topics import LabelTopic, Trainer
from support.tasks import table_for

_COUNTED = ("audit_records", "bad_records", "epsilon_spent", "references")
_MEASURED = (
    "mia_auc",
    "mia_auc_peak",
    "accuracy",
    "r2",
    "protocol_auc",
    "domain_accuracy",
    "baseline_auc",
)


def formats():
    """Each `FORMAT` in the source, by its module."""
    folders = ("learners", "monitor", "streams", "studies", "cli")
    files = (file for name in folders for file in (ROOT / name).rglob("*.py"))
    stating = (file.relative_to(ROOT) for file in files if "\nFORMAT = " in file.read_text())
    names = (".".join(file.with_suffix("").parts) for file in stating)
    return {name: import_module(f"privdrift.{name}").FORMAT for name in names}


def versions():
    """Without their modules, which may move."""
    return sorted(each.version for each in formats().values())


def outcome(readings):
    """What no rounding can change, and what it can."""
    return [
        {
            json.dumps([r["snapshot"], r["metric"], r["labels"]], sort_keys=True): r["value"]
            for r in readings
            if r["metric"] in metrics
        }
        for metrics in (_COUNTED, _MEASURED)
    ]


# The archives name these three by this module, so they stay in it.
def noise(settings, seed):
    """Random labels, so that an alert begins in the first audits."""
    ids, x = np.arange(1200), np.random.default_rng(0).choice([-1.0, 1.0], (1200, 30))
    batch = Batch(x, ids % 2, id=ids, cohort=np.repeat(list("ABC"), 400))
    return Dataset(Schema(("no", "yes"), (30,)), lambda: [batch], size=1200)


def small(shape, classes):
    from torch import nn

    return nn.Sequential(nn.Linear(shape[0], 8), nn.ReLU(), nn.Linear(8, classes))


def blank(shape, classes):
    """The weights of inputs that never occur stay 0, and take no room in an archive."""
    from torch import nn

    layer = nn.Linear(shape[0], classes)
    nn.init.zeros_(layer.weight)
    return layer


class OwnLoop(Stored):
    """Its first model leaks, so an alert is firing. A handover is still to be audited."""

    def monitor(self):
        return Monitor(self.out, label="y", id="key", seed=1, holdout={"share": 0.3})

    def begin(self):
        with self.monitor() as monitor:
            monitor.observe(first := own_loop.table(0, 600))
            monitor.audit(own_loop.tree(own_loop.allowed(monitor, first)))
            monitor.observe(own_loop.table(600, 1000))

    def resume(self):
        with self.monitor() as monitor:
            second = own_loop.table(600, 1000)
            assert monitor.observe(second) == 0
            both = pd.concat([own_loop.table(0, 600), second])
            found = monitor.audit(own_loop.tree(own_loop.allowed(monitor, both)))
        assert ("mia_budget", "1") in {(alert.kind, alert.since) for alert in found.alerts}


class LateLabels(Stored):
    """Records wait for their labels, and labels for their records."""

    def monitor(self):
        options = {"holdout": {"share": 0.3}, "labels": {"seconds": 1e12}}
        return Monitor(self.out, label="y", id="key", seed=1, **options)

    def begin(self):
        table = own_loop.table(0, 1000)
        with self.monitor() as monitor:
            monitor.observe(table[:900].drop(columns="y"))
            monitor.observe_labels(pd.concat([table[:600], table[900:]]))
            monitor.audit(own_loop.tree(own_loop.allowed(monitor, table[:600])))

    def resume(self):
        table = own_loop.table(0, 1000)
        with self.monitor() as monitor:
            assert monitor.observe_labels(table[500:900]) == 300
            monitor.observe(table[900:].drop(columns="y"))
            found = monitor.audit(own_loop.tree(own_loop.allowed(monitor, table)))
        assert [found.one(f"{n}_labels").value for n in ("joined", "second")] == [1000, 100]


class OwnRegression(Stored):
    """Amounts, and an earlier model's errors on a handover that is still to be audited."""

    def monitor(self):
        return Monitor(self.out, **table_for("regression")[1], seed=1, holdout={"share": 0.3})

    def fitted(self, monitor, rows):
        table = table_for("regression")[0][:rows]
        own = table[monitor.may_train(table)]
        return table, DecisionTreeRegressor(max_depth=6, random_state=0).fit(
            own[[*"abc"]], own.days
        )

    def begin(self):
        with self.monitor() as monitor:
            first, model = self.fitted(monitor, 600)
            monitor.observe(first)
            monitor.audit(model)
            monitor.observe(table_for("regression")[0][600:1000], before=model)

    def resume(self):
        with self.monitor() as monitor:
            assert monitor.audit(self.fitted(monitor, 1000)[1]).one("prequential_error")


class Study(Stored):
    """One seed is done, and a second is asked for later."""

    is_a_run = False

    def study(self, seeds):
        cells = "--preset", "smoke", "--only", "slab/erm", "--seeds", seeds
        studies.run("ood", *cells, "--out", self.out, "--workers", 0)

    def begin(self):
        self.study(1)

    def restore(self):
        (self.out / "results.csv").unlink()
        studies.run("report", self.out)

    def resume(self):
        self.study(2)

    def readings(self):
        return [
            {"snapshot": row.pop("seed"), "metric": row.pop("metric")}
            | {"value": float(row.pop("value")), "labels": _labels(row)}
            for row in studies.rows(self.out / "results.csv")
        ]


class Comparison(Stored):
    """One candidate is done, and a second is added. Only the stored secret deals the same folds."""

    is_a_run = False
    depths = (None,)

    def begin(self):
        self.readings()

    def resume(self):
        self.depths = None, 3

    def readings(self):
        trees = {str(d): DecisionTreeClassifier(max_depth=d, random_state=0) for d in self.depths}
        found = compare_recipes(own_loop.table(0, 600), trees, label="y", id="key", folder=self.out)
        return [
            {"snapshot": name, "metric": r.metric, "labels": r.labels, "value": round(r.value, 6)}
            for name, findings in found.findings.items()
            for r in (*findings.select("accuracy"), *findings.select("mia_auc", attack="loss"))
        ]


def _labels(row):
    return {name: value for name, value in row.items() if value and name not in ("low", "high")}


KINDS = {
    "table": stored_learners.Table,
    "pruned": stored_learners.Pruned,
    "reaudited": stored_learners.Reaudited,
    "river": stored_learners.River,
    "river-logistic": stored_learners.RiverLogistic,
    "river-bayes": stored_learners.RiverBayes,
    "river-categories": stored_learners.RiverCategories,
    "half-replayed": stored_learners.HalfReplayed,
    "images": stored_learners.Images,
    "amounts": stored_learners.Amounts,
    "several-labels": stored_learners.SeveralLabels,
    "adapters": stored_learners.Adapters,
    "texts": stored_learners.Texts,
    "adversarial": stored_learners.Adversarial,
    "own-regression": OwnRegression,
    "online": stored_learners.Online,
    "matching": stored_learners.Matching,
    "private": stored_learners.Private,
    "federated": stored_learners.Federated,
    "nodes": stored_learners.Nodes,
    "bucket": stored_learners.Bucket,
    "trainer": Trainer,
    "label-topic": LabelTopic,
    "own-loop": OwnLoop,
    "late-labels": LateLabels,
    "study": Study,
    "comparison": Comparison,
}
