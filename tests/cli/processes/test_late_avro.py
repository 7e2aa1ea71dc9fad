"""Avro records with late labels, through a kill of each process and a restart of the broker."""

import os
import random
import sys
from collections import Counter
from contextlib import ExitStack
from dataclasses import asdict
from importlib import import_module
from pathlib import Path

import pytest

from privdrift.learners.snapshots.model_sets import LEARNER
from privdrift.learners.snapshots.signing import load_signed
from privdrift.streams.ingest.layout_file import stored_layout
from privdrift.streams.transport.dead_letters import read_dead_letters
from support.commands import COMMANDS
from support.prometheus import wait_until
from support.runs import ROOT, audits, finish, sets, start
from support.schemas import loan_schema, mock_registry, record_of
from support.topics import Topic, loan, role

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="deploy/services needs Linux")
RECORDS, LABELLED = 1200, 1150


@pytest.fixture
def broker(prometheus, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    fetched = Path(os.environ["PRIVDRIFT_TEST_TARGETS"]).parent
    with import_module("own_broker").own_broker(tmp_path / "services", fetched) as own:
        yield own


def test_every_message_is_accounted_for(broker, tmp_path):
    topic, outcomes = Topic(broker.address, tmp_path, 2), Topic(broker.address, tmp_path, 2)
    with mock_registry() as schemas, ExitStack() as started:
        old = schemas.avro(loan_schema())
        new = schemas.avro(loan_schema({"name": "term", "type": "int", "default": 12}))
        told = schemas.avro(record_of("Outcome", loan="long", outcome="string"))
        records = [
            (old if n < 600 else new)(loan(n, outcome=None, term=36)) for n in range(RECORDS)
        ]
        labels = [told(loan(n)) for n in range(LABELLED)]
        random.Random(0).shuffle(labels)
        file, overrides = topic.settings(
            *("own_topic", f"registry.url={schemas.url}", f"labels.topic={outcomes.name}"),
            *("learner.model=river.naive_bayes", "window.size=500", "data.sample=200"),
            "data.stop_at_end=false",
        )
        processes = {}

        def restart(job, *more):
            if job in processes:
                assert processes[job].poll() is None, finish(processes[job])
                processes[job].kill()
                processes[job].wait()
            processes[job] = start(*COMMANDS[job], file, *sets(*overrides, *more))
            started.enter_context(processes[job])
            started.callback(processes[job].kill)

        def reach(condition):
            def ended():
                return [finish(each) for each in processes.values() if each.poll() is not None]

            assert wait_until(lambda: condition() or ended(), timeout=400) is True

        topic.write([*records[:600], b"\0\0\0\3\xe7\0", records[0][:-2]])
        outcomes.write(labels[:500])  # about half of them before their records
        topic.open("own_topic", *overrides)
        for job in COMMANDS:
            restart(job)
        reach(lambda: (topic.out / "history.sqlite").exists() and bool(audits(topic.out)))
        schemas.status, schemas.asked = 503, 0
        topic.write([*records[600:], records[5], None])
        outcomes.write([*labels[500:800], labels[0], told(loan(9999))])
        reach(lambda: schemas.asked > 0)
        broker.kill()
        broker.start()
        for job in ("learner", "references", "monitor"):
            restart(job)
        broker.await_up()
        schemas.status = None
        reach(lambda: topic.state().account.records > 600)
        outcomes.write(labels[800:])
        restart("replay", "data.stop_at_end=true")
        results = {job: finish(process) for job, process in processes.items()}
    assert not [result for result in results.values() if result.returncode]

    roles = Counter(role(f"c-{n}") for n in range(LABELLED))
    account = asdict(topic.state().account)
    assert account == {
        **{"trainable": LABELLED - roles["holdout"], "held_out": roles["holdout"]},
        **{"unlabelled": 0, "waiting": 50},
        **{"repeated": 1, "dead": 2, "tombstones": 1, "labels": LABELLED + 2},
    }
    written = [part for each in (topic, outcomes) for part in each.read(each.name)]
    assert sum(account.values()) == sum(map(len, written))
    said = "1,150 joined, 1 second ones, 1 waiting, 0 expired. Records without a label: 50 waiting"
    assert said in " ".join(results["replay"].stderr.split())
    with topic.run.connect() as stream:
        assert sorted(letter["reason"][:24] for letter in read_dead_letters(stream)) == [
            "the message does not fit",
            "the registry does not kn",
        ]
    last = (found := audits(topic.out))[-1]
    assert [int(each.snapshot) for each in found] == [1, 2, 3, 4, 5]
    for side in ("member", "holdout"):
        assert last.one("audit_records", cohort="all", role=side).value == roles[side]
    assert last.one("join_waiting", side="record").value == 50
    assert last.one("references").value == 1
    store, names = LEARNER.store(topic.out), stored_layout(topic.out).classes
    signed = store.read(store.manifest(5), "model.pickle")
    learned = load_signed(signed, topic.folder.signing_key)._gaussian.class_counts
    assert {names[label]: count for label, count in learned.items()} == Counter(
        loan(n)["outcome"] for n in range(LABELLED) if role(f"c-{n}") != "holdout"
    )
