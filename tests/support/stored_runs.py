"""Small runs of every kind, stopped part of the way, to be kept as a release stored them.

`begin` is run once, by `tests/compatibility/store.py`. `restore` and `resume` are what a user does
with a later release, so they must keep working on every archive.
"""

import base64
import csv
import json
from contextlib import closing, suppress
from dataclasses import asdict
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from typer.testing import CliRunner

from privdrift.cli.main import app
from privdrift.cli.processes.jobs import do_job, jobs_of
from privdrift.cli.run_folder.opening import open_run, resolve_config
from privdrift.learners.external.publishing import publish
from privdrift.monitor import Monitor, compare_recipes
from privdrift.monitor.history.history import History
from privdrift.streams import Batch, Dataset, Schema
from privdrift.streams.log.kafka.log import KafkaLog
from privdrift.streams.log.settings import LogSettings
from privdrift.streams.progress import silent
from privdrift.streams.run.folder import RunFolder
from support import buckets, own_loop, reaudits, studies
from support.fleet import fleet_in
from support.onnx_files import linear
from support.runs import ROOT, SMALL, audits
from support.tasks import table_for
from support.texts import saved, tiny_language_model
from support.topics import Topic, loan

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
_SMALL_MODEL = "learner.model=support.stored_runs:small", "learner.learning_rate=0.02"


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


def stopping_after(calls):
    seen = []

    def progress(*_):
        seen.append(True)
        if len(seen) >= calls:
            raise KeyboardInterrupt

    return progress


class Stored:
    """The learner is stopped within its second window, and the monitor a snapshot before it."""

    is_a_run = True
    settings = ()
    stops = 3, 2
    """After how many snapshots the learners stop, and the monitor."""

    def __init__(self, folder, request):
        self.folder, self.out, self.request = folder, folder / "run", request

    def moved(self):
        """The keys that say where things are now."""
        return ()

    def open(self, *overrides):
        config = resolve_config(None, self.out, (*overrides, *self.moved()))
        return config, open_run(config, replays=False)

    def replay(self, config, run):
        do_job("replay", config, run, silent, supervised=True)

    def begin(self):
        config, run = self.open(*SMALL, *self.settings)
        self.replay(config, run)
        for job in jobs_of(config)[1:]:
            with suppress(KeyboardInterrupt):
                stop = stopping_after(self.stops[job == "monitor"])
                do_job(job, config, run, stop, supervised=True)

    def restore(self):
        pass

    def resume(self, *overrides):
        config, run = self.open(*overrides)
        for job in jobs_of(config):
            do_job(job, config, run, silent, supervised=True)

    def readings(self):
        return [asdict(reading) for audit in audits(self.out) for reading in audit.readings]


class Visits(Stored):
    """A file with amounts, categories and a few bad rows."""

    columns = "data.name=file", "data.label=outcome", "data.id=visit", "data.cohort=ward"

    def moved(self):
        return (f"data.path={self.folder / 'visits.csv'}",)

    def begin(self):
        random = np.random.default_rng(0)
        with (self.folder / "visits.csv").open("w", newline="") as file:
            table = csv.writer(file)
            table.writerow(["visit", "person", "ward", "dose", "town", "outcome"])
            for n in range(1800):
                dose, town = round(random.normal(), 2), random.choice(["Ayr", "Ely", "Rye"])
                ill = dose + (town == "Ely") + random.normal() / 2 > 0
                dose = "much" if n % 500 == 7 else dose
                table.writerow(
                    [n, f"p{n % 1700}", "ABC"[n // 600], dose, town, "yes" * ill or "no"]
                )
        super().begin()


class Table(Visits):
    """Groups, a buffer, exports, and a baseline that the user accepted."""

    settings = (
        *(*Visits.columns, "data.group=person", *_SMALL_MODEL),
        *("learner.buffer=50", "monitor.outputs=true", "monitor.exposed=5"),
    )

    def begin(self):
        super().begin()
        with closing(History(self.out)) as history:
            history.request_baseline(2, "accepted")

    def resume(self):
        """Users' scripts read the exports, and `audit` reads old ones."""
        (outputs, *_), exposed = sorted(self.out.glob("outputs/*")), self.out / "exposed.csv"
        listed = list(pd.read_csv(exposed))
        command("audit", outputs)
        super().resume()
        assert list(pd.read_csv(exposed))[: len(listed)] == listed
        newest = max(self.out.glob("outputs/*"))
        assert newest != outputs and set(pd.read_parquet(outputs)) <= set(pd.read_parquet(newest))


class Reaudited(Stored):
    """A reaudit has withdrawn the pass of its newest audit, whose scores are stored."""

    settings = (*_SMALL_MODEL, "data.limit=2000", "window.size=2000")

    def begin(self):
        super().begin()
        assert reaudits.reaudit(self.out, 2, "--attacks", reaudits.ORACLE)[0] == 3

    def readings(self):
        with closing(History(self.out)) as history:
            return [asdict(r) for audit in history.audits(original=True) for r in audit.readings]

    def resume(self):
        assert reaudits.ORACLE in reaudits.command("explain", self.out).stdout
        super().resume()
        assert reaudits.checks(self.out, 1, 2, 6) == [4, 3, 4]


def command(*words):
    done = CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)
    assert done.exit_code == 0, done.output


def noise(settings, seed):
    """Random labels, so that an alert begins in the first audits."""
    ids, x = np.arange(1200), np.random.default_rng(0).choice([-1.0, 1.0], (1200, 30))
    batch = Batch(x, ids % 2, id=ids, cohort=np.repeat(list("ABC"), 400))
    return Dataset(Schema(("no", "yes"), (30,)), lambda: [batch], size=1200)


class Pruned(Stored):
    """Retention has deleted records, snapshots and audits, and some units have been erased."""

    settings = (
        *(*_SMALL_MODEL, "data.name=support.stored_runs:noise", "alerts.budget=0.51"),
        *("learner.epochs=16", "learner.buffer=50"),
        *("retention.snapshots=2", "retention.windows=1", "retention.audits=32"),
    )
    stops = 45, 44

    def begin(self):
        super().begin()
        command("erase", self.out, *range(0, 1200, 11))

    def resume(self):
        with closing(History(self.out)) as history:
            past = history.audits().past
        assert past.through == past.audits == sum(past.statuses.values()) == 44 - 32
        assert "mia_budget" in {alert.kind for alert in past.alerts}
        super().resume("retention.audits=1000")  # or it would delete stored readings


def small(shape, classes):
    from torch import nn

    return nn.Sequential(nn.Linear(shape[0], 8), nn.ReLU(), nn.Linear(8, classes))


class River(Stored):
    settings = ("learner.model=river.hoeffding_tree", "data.limit=400")


class RiverLogistic(Visits):
    """Its pickles name `river_steps.Numbers`. The next two name that file's other classes."""

    settings = (*Visits.columns, "data.ignore=person", "learner.model=river.logistic")


class RiverBayes(Visits):
    settings = (*Visits.columns, "data.ignore=person", "learner.model=river.naive_bayes")


class RiverCategories(Visits):
    settings = (*Visits.columns, "data.ignore=person", "learner.model=river.hoeffding_tree")


class HalfReplayed(Visits):
    """Its records have attributes, and the replay was stopped before the third cohort."""

    settings = (*Visits.columns, "data.ignore=person", "data.attributes=town", *_SMALL_MODEL)

    def replay(self, config, run):
        def progress(done, _):
            if done > 1200:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            do_job("replay", config, run, progress, supervised=True)


class Images(Stored):
    """A folder of colour images, augmented, with a buffer and a built-in convolutional model."""

    settings = (
        *("data.name=file", "window.size=300", "learner.model=small_cnn", "references.offline=0"),
        *("learner.augment=shift_flip", "learner.buffer=20"),
    )

    def moved(self):
        return (f"data.path={self.folder / 'pictures'}",)

    def begin(self):
        random = np.random.default_rng(0)
        for n in range(900):
            pixels = random.integers(0, 4, (8, 8, 3), dtype=np.uint8) * 60
            pixels[..., n % 2] += 30
            file = self.folder / "pictures" / ("red", "green")[n % 2] / f"{n}.png"
            file.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(file)
        super().begin()


class Amounts(Stored):
    """A regression, whose pool and messages hold floats."""

    task, more = "regression", ("learner.buffer=20", "monitor.outputs=true")

    def moved(self):
        return (f"data.path={self.folder / 'records.jsonl'}",)

    def begin(self):
        table, data = table_for(self.task, 1200)
        table.to_json(self.folder / "records.jsonl", orient="records", lines=True)
        keys = (f"data.{key}={value}" for key, value in data.items())
        self.settings = "data.name=file", "window.size=400", *keys, *_SMALL_MODEL, *self.more
        super().begin()


class SeveralLabels(Amounts):
    task = "multilabel"


class Adapters(Amounts):
    """Texts, and LoRA adapters whose base is stored beside the run."""

    task = "causal_lm"
    more = (
        "data.text_bytes=64",
        "learner.lora=2",
        "learner.canaries=4",
        "learner.learning_rate=0.002",
    )

    def begin(self):
        self.more += (f"learner.model={saved(self.folder / 'base', *tiny_language_model())}",)
        super().begin()

    def restore(self):
        run = RunFolder.open(self.out)
        learner = run.config["learner"] | {"model": f"hf://{self.folder / 'base'}"}
        run.pin(run.config | {"learner": learner})


class Online(Stored):
    """References that train on half of the audited records, and the attacks that need them."""

    settings = (
        *(*_SMALL_MODEL, "data.limit=400", "references.online=2"),
        "monitor.attacks=lira_online,rmia_online",
    )


class Matching(Stored):
    """Domains, their probes, and a learned match table."""

    settings = (
        *("data.name=slab", "data.limit=300", "data.test_size=200", "window.size=300"),
        *("learner.model=slab", "learner.objective=matchdg", "objective.match_epochs=1"),
        "probes.attacker_steps=100",
    )


class Private(Stored):
    """Its noise is seeded, or no later reading could be compared."""

    settings = (
        *(*_SMALL_MODEL, "data.limit=400", "references.offline=0"),
        *("dp.noise=1", "dp.rate=0.5", "dp.steps=4", "dp.seed=1", "dp.canaries=20"),
    )


class Federated(Stored):
    settings = (*_SMALL_MODEL, "data.limit=400", "federation.clients=3", "learner.buffer=20")


class Nodes(Stored):
    """The state of Flower's nodes, under DP."""

    settings = (*Private.settings, "federation.clients=3", "federation.engine=flower")

    def __init__(self, folder, request):
        super().__init__(folder, request)
        fleet_in(self.out, request.getfixturevalue("monkeypatch"))


class Bucket(Stored):
    settings = Private.settings

    def __init__(self, folder, request):
        super().__init__(folder, request)
        self.s3 = request.getfixturevalue("s3")
        secret = "the secret of a stored run, for tests"
        request.getfixturevalue("monkeypatch").setenv("PRIVDRIFT_RUN_SECRET", secret)

    def moved(self):
        return buckets.storage(self.s3)

    def begin(self):
        super().begin()
        for name, content in buckets.everything(self.s3).items():
            (file := self.folder / "bucket" / name).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)

    def restore(self):
        for file in filter(lambda path: path.is_file(), (self.folder / "bucket").rglob("*")):
            name = file.relative_to(self.folder / "bucket").as_posix()
            (buckets.root(self.s3) / name).put(file.read_bytes())
        run = RunFolder.open(self.out)
        run.pin(run.config | {"storage": self.s3})


class Trainer(Stored):
    """A user's topic, its gate, a published ONNX model, and the run's own topics."""

    def __init__(self, folder, request):
        super().__init__(folder, request)
        self.topic = Topic(request.getfixturevalue("kafka"), folder)
        self.prefix = f"{self.topic.name}.run"

    def begin(self):
        self.topic.write([b"{bad", *(loan(n) for n in range(500))])
        self.topic.open("own_trainer", f"log.prefix={self.prefix}")
        self._audit_a_model(0.001)
        own = ("records", "evaluation", "windows", "snapshots", "dead-letters")
        topics = {
            suffix: [
                [[_text(m.key), _text(m.value), [(k, _text(v)) for k, v in m.headers]] for m in p]
                for p in self.topic.read(self.topic.name + suffix)
            ]
            for suffix in ("", ".gated", *(f".run.{name}" for name in own))
        }
        (self.folder / "topics.json").write_text(json.dumps(topics))

    def restore(self):
        """Under new names, since the broker may have seen this run before."""
        topic, run = self.topic, RunFolder.open(self.out)
        names = {"data": {"topic": topic.name}, "trainer": {"topic": topic.gated}}
        names["log"] = {"prefix": self.prefix, "brokers": topic.brokers}
        run.pin(run.config | {key: run.config[key] | new for key, new in names.items()})
        log, producer = KafkaLog(LogSettings(brokers=topic.brokers)), topic.producer()
        with closing(log), closing(producer):
            for suffix, parts in json.loads((self.folder / "topics.json").read_text()).items():
                log.create(topic.name + suffix, len(parts), keep_forever=True)
                for partition, messages in enumerate(parts):
                    for key, value, headers in messages:
                        marks = [(name, _bytes(mark)) for name, mark in headers]
                        sent = _bytes(value), _bytes(key), marks, partition
                        producer.send(topic.name + suffix, *sent)
            producer.flush()

    def resume(self):
        self.topic.write([loan(n) for n in range(500, 900)])
        self.topic.open("own_trainer", f"log.prefix={self.prefix}")
        self._audit_a_model(0.002)

    def _audit_a_model(self, weight):
        topic, model = self.topic, self.folder / "model.onnx"
        topic.do("replay")
        model.write_bytes(linear(np.array([[weight, 0], [0, 0.02], [0, 0]])).SerializeToString())
        publish(topic.run, topic.config.trainer, model, topic.state().gated, None)
        topic.do("monitor")


def _text(content):
    return content and base64.b64encode(content).decode()


def _bytes(text):
    return text and base64.b64decode(text)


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
    "table": Table,
    "pruned": Pruned,
    "reaudited": Reaudited,
    "river": River,
    "river-logistic": RiverLogistic,
    "river-bayes": RiverBayes,
    "river-categories": RiverCategories,
    "half-replayed": HalfReplayed,
    "images": Images,
    "amounts": Amounts,
    "several-labels": SeveralLabels,
    "adapters": Adapters,
    "own-regression": OwnRegression,
    "online": Online,
    "matching": Matching,
    "private": Private,
    "federated": Federated,
    "nodes": Nodes,
    "bucket": Bucket,
    "trainer": Trainer,
    "own-loop": OwnLoop,
    "late-labels": LateLabels,
    "study": Study,
    "comparison": Comparison,
}
