import hashlib
import json
import pickle
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

from privdrift.learners.external.publishing import publish
from privdrift.learners.snapshots.model_sets import LEARNER
from privdrift.monitor.history.history import History
from privdrift.streams import InputError, Schema
from privdrift.streams.ingest import loop
from privdrift.streams.log.kafka.log import KafkaLog
from support.onnx_files import linear
from support.runs import ROOT, audits, privdrift, sets
from support.topics import Topic, encoded, loan, role

UNTRAINED = np.array([[0.001, 0], [0, 0.02], [0, 0]])


@pytest.fixture
def topic(kafka, tmp_path):
    return Topic(kafka, tmp_path)


def offer(topic, offsets, weights=UNTRAINED, sha256=None, content=None):
    path = topic.out.parent / "model.onnx"
    path.write_bytes(content or linear(weights).SerializeToString())
    return publish(topic.run, topic.config.trainer, path, dict(enumerate(offsets)), sha256).number


def pooled(topic):
    """The ids in the audit pool, and which are taken for members."""
    with closing(History(topic.out)) as history:
        rows = history.resume(10_000, Schema(("a", "b"), (3,)))[1].rows
    return sorted(zip(map(int, rows.unit), rows.member.tolist(), strict=True))


def test_a_script_without_privdrift_trains_on_the_gated_topic_and_is_audited(topic, monkeypatch):
    odd = [b"{bad", loan(5000, amount="much"), loan(5001, amount=None), loan(5002, outcome=None)]
    topic.write([*odd, *(loan(n) for n in range(1200))])
    file, overrides = topic.settings("own_trainer")
    model, script = topic.out.parent / "model.onnx", ROOT / "examples/own_trainer.py"
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")

    assert privdrift("gate", file, *sets(*overrides)).returncode == 0
    command = [sys.executable, script, topic.brokers, topic.gated, model]
    trained = subprocess.run(command, capture_output=True, text=True, check=True, timeout=100)
    checksum = hashlib.sha256(model.read_bytes()).hexdigest()
    flags = "--offsets", trained.stdout.strip(), "--sha256", checksum
    published = privdrift("publish", topic.out, model, *flags)
    monitored = privdrift("monitor", file, *sets(*overrides))

    assert (published.stdout, monitored.returncode) == ("1\n", 0)
    assert " privdrift" not in trained.stderr
    for result in (published, monitored):
        assert " onnxruntime\n" in result.stderr
        assert " torch\n" not in result.stderr
    (audit,) = audits(topic.out)
    assert audit.one("mia_auc", attack="loss", cohort="all").low > 0.7
    # Every member is recalled, so the monitor gives the model the columns that the script did.
    assert audit.one("accuracy", cohort="all", split="member").value == 1
    assert audit.one("accuracy", cohort="all", split="holdout").value == pytest.approx(0.5, abs=0.1)
    assert audit.details["checksum"] == checksum
    assert (audit.verdict.status, audit.verdict.weak) == ("over budget", True)
    check = privdrift("check", topic.out)
    assert check.returncode == 3
    assert "weak attacks only" in " ".join(check.stdout.lower().split())


def test_the_audit_takes_members_and_holdouts_up_to_the_same_cut(topic, monkeypatch):
    monkeypatch.setattr(loop, "_STEP", 150)
    topic.write([loan(n) for n in range(3000)])
    topic.open("own_trainer", "window.size=1000")
    topic.do("replay")
    gated = [[json.loads(m.value)["loan"] for m in part] for part in topic.read(topic.gated)]
    on_a_member = next(at for at in range(300, 700) if role(gated[1][at - 1]) == "member")
    ends = list(map(len, gated))
    # A partition lags, then none moves; the monitor starts afresh each time.
    for number, offsets in enumerate([(40, on_a_member, 0), (600, 700, 5), ends, ends], 1):
        assert offer(topic, offsets, UNTRAINED * number) == number
        topic.do("monitor")
        cuts = [
            max((n for n in read[:offset] if role(n) == "train"), default=-1)
            for read, offset in zip(gated, offsets, strict=True)
        ]
        assert pooled(topic) == [
            (n, role(n) == "member") for n in range(3000) if n < cuts[n % 3] and role(n) != "train"
        ]
    for audit in audits(topic.out):
        auc = audit.one("mia_auc", attack="loss", cohort="all")
        assert auc.low < 0.5 < auc.high
        assert not [alert for alert in audit.alerts if alert.kind.startswith("mia_")]
    assert auc.value == pytest.approx(0.5, abs=0.04)


def test_a_leak_in_the_first_of_many_windows_is_not_passed_over(kafka, tmp_path):
    topic = Topic(kafka, tmp_path, 1)
    # In the first 400 records the amount gives each member's outcome away.
    records = [loan(n, amount=0) for n in range(3200)]
    for record in (record for record in records[:400] if role(record["loan"]) == "member"):
        record["amount"] = 1 if record["outcome"] == "repaid" else -1
    topic.write(records)
    topic.open("own_trainer", "window.size=200")
    topic.do("replay")
    offer(topic, topic.state().gated.values(), np.array([[5, 0], [0, 0.001], [0, 0]]))
    topic.do("monitor")
    (audit,) = audits(topic.out)
    cut = max(n for n in range(3200) if role(n) == "train")
    assert [n for n, _ in pooled(topic)] == [n for n in range(cut) if role(n) != "train"]
    assert audit.one("mia_auc", attack="loss", cohort="windows-1-2").value > 0.95
    assert audit.verdict.status == "over budget"


def test_a_message_that_another_wrote_to_the_gated_topic_is_found(topic, monkeypatch):
    topic.write([loan(n) for n in range(90)])
    topic.open("own_trainer")
    topic.do("replay")
    topic.write([loan(n) for n in range(90, 180)])
    holdout, append_all = next(n for n in range(90) if role(n) == "holdout"), KafkaLog.append_all

    def after_a_stranger(log, name, messages):
        log.append(name, 0, encoded(loan(holdout)))
        return append_all(log, name, messages)

    monkeypatch.setattr(KafkaLog, "append_all", after_a_stranger)
    with pytest.raises(InputError, match="not written by this run's gate"):
        topic.do("replay")
    with pytest.raises(InputError, match="not written by this run's gate"):
        offer(topic, map(len, topic.read(topic.gated)))


def test_a_refused_model_leaves_nothing_behind(topic):
    topic.write([loan(n) for n in range(300)])
    topic.open("own_trainer")
    with pytest.raises(InputError, match="Start `privdrift gate` first"):
        offer(topic, (1, 1, 1))
    topic.do("replay")
    assert offer(topic, (20, 20, 20)) == offer(topic, (20, 20, 20)) == 1
    faults = {
        "is a pickle": {"content": pickle.dumps(UNTRAINED)},
        "does not match --sha256": {"sha256": "0" * 64},
        "outputs of shape": {"weights": np.ones((3, 5))},
        "19 goes backwards in partition 1": {"offsets": (30, 19, 30)},
        "100 lies past the end .* of partition 2": {"offsets": (30, 30, 100)},
        "lacks partition 2": {"offsets": (30, 30)},
        "there is no partition 3": {"offsets": (30, 30, 30, 1)},
        "all 0": {"offsets": (0, 0, 0)},
    }
    for message, fault in faults.items():
        with pytest.raises(InputError, match=message):
            offer(topic, **{"offsets": (30, 30, 30)} | fault)
    assert [path.name for path in LEARNER.store(topic.out).path.iterdir()] == ["00000001"]
    with topic.run.connect() as stream:
        assert stream.last_note("snapshots", 0)["number"] == 1
