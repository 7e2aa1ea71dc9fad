"""Stored runs of privdrift's own learners, on files and made-up data sets."""

import csv
from contextlib import closing
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from privdrift.cli.processes.jobs import do_job
from privdrift.monitor.history.history import History
from privdrift.streams.run.folder import RunFolder
from support import buckets, reaudits
from support.fleet import fleet_in
from support.stored_base import SMALL_MODEL, Stored, command
from support.tasks import table_for
from support.texts import messages, saved, tiny_language_model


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
        *(*Visits.columns, "data.group=person", *SMALL_MODEL),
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

    settings = (*SMALL_MODEL, "data.limit=2000", "window.size=2000")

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


class Pruned(Stored):
    """Retention has deleted records, snapshots and audits, and some units have been erased."""

    settings = (
        *(*SMALL_MODEL, "data.name=support.stored_runs:noise", "alerts.budget=0.51"),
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

    settings = (*Visits.columns, "data.ignore=person", "data.attributes=town", *SMALL_MODEL)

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
        self.settings = "data.name=file", "window.size=400", *keys, *SMALL_MODEL, *self.more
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


class Texts(Stored):
    """A classifier of free text, whose weights suit only the same hashing of its letters."""

    settings = (
        *("data.name=file", "data.label=y", "data.text=message", "data.text_bytes=64"),
        *("window.size=400", "learner.model=support.stored_runs:blank"),
        "learner.learning_rate=0.02",
    )

    def moved(self):
        return (f"data.path={self.folder / 'messages.csv'}",)

    def begin(self):
        messages(1200).to_csv(self.folder / "messages.csv", index=False)
        super().begin()


class Adversarial(Stored):
    """The adversary's weights and its optimiser's moments lie beside the model's."""

    settings = (
        *(*SMALL_MODEL, "data.limit=400", "references.offline=0"),
        "learner.objective=adversarial",
    )

    def restore(self):
        newest = max(self.out.glob("snapshots/learner/0*"))
        files = {file.stem for file in newest.glob("*adversary*.safetensors")}
        assert files == {"model.adversary", "model.adversary-optimiser"}


class Online(Stored):
    """References that train on half of the audited records, and the attacks that need them."""

    settings = (
        *(*SMALL_MODEL, "data.limit=400", "references.online=2"),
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
        *(*SMALL_MODEL, "data.limit=400", "references.offline=0"),
        *("dp.noise=1", "dp.rate=0.5", "dp.steps=4", "dp.seed=1", "dp.canaries=20"),
    )


class Federated(Stored):
    settings = (*SMALL_MODEL, "data.limit=400", "federation.clients=3", "learner.buffer=20")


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
