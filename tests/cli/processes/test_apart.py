"""Whole runs whose processes share only Kafka and a bucket."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from privdrift.cli.commands import stored, trainer
from privdrift.learners.snapshots.model_sets import LEARNER, MODEL, REFERENCES
from privdrift.streams import RunError
from privdrift.streams.ingest.layout_file import stored_layout
from privdrift.streams.storage.s3 import S3Client, client_of
from support.buckets import requests, storage
from support.crashes import Crash
from support.onnx_files import linear
from support.runs import SMALL, audits, numbers, privdrift, run_jobs, sets
from support.topics import Topic, loan

JOBS = ("replay", "learner", "references", "monitor")


@pytest.fixture
def apart(s3, kafka):
    return *storage(s3), f"log.brokers={kafka}"


def checksums(out, model_set):
    store = model_set.store(out)
    return [store.verify(number).checksums for number in store.numbers()]


def stopped_after(steps):
    left = iter(range(steps - 1, -1, -1))

    def progress(*_):
        if not next(left):
            raise Crash

    return progress


@pytest.mark.slow
def test_four_folders_give_the_weights_and_readings_of_one(apart, tmp_path, monkeypatch, caplog):
    run_jobs(tmp_path / "alone")
    with ThreadPoolExecutor(1) as pool:
        # The learner is there before any record, and loses its disk after three snapshots.
        dying = {"jobs": ["learner"], "progress": stopped_after(3)}
        first = pool.submit(run_jobs, tmp_path / "lost", *apart, **dying)
        run_jobs(tmp_path / "replay", *apart, jobs=["replay"])
        with pytest.raises(Crash):
            first.result()
    shutil.rmtree(tmp_path / "lost")
    for job in JOBS[1:3]:
        run_jobs(tmp_path / job, *apart, jobs=[job])
    with requests(monkeypatch) as made:
        run_jobs(out := tmp_path / "monitor", *apart, jobs=["monitor"])

    for model_set in (LEARNER, REFERENCES):
        assert checksums(out, model_set) == checksums(tmp_path / "alone", model_set)
    assert numbers(out) == numbers(tmp_path / "alone")
    assert len(audits(out)) == 6
    assert [method for method, _ in made].count("list_objects_v2") == 1
    assert not list(tmp_path.glob("[!a]*/snapshots"))

    sparing = "retention.snapshots=2", "monitor.every=6"
    run_jobs(tmp_path / "again", *apart, *sparing, jobs=["monitor"])
    assert "the audits begin again" in caplog.text
    assert LEARNER.store(out).numbers() == REFERENCES.store(out).numbers() == [5, 6]

    monkeypatch.delenv("PRIVDRIFT_RUN_SECRET")
    checked = privdrift("check", out)
    assert f"Verdict on snapshot 6: {audits(out)[-1].verdict.status}" in checked.stdout


def test_one_folder_may_use_a_bucket_and_its_history_needs_none(s3, tmp_path, monkeypatch, capsys):
    light = "learner.model=river.logistic", "learner.epochs=1", "references.offline=0"
    result = privdrift("run", "--out", tmp_path, *sets(*SMALL, *storage(s3), *light))
    assert result.returncode == 0, result.stderr
    assert LEARNER.store(tmp_path).numbers() == [1, 2, 3]
    secrets = [os.environb[name] for name in (b"PRIVDRIFT_RUN_SECRET", b"AWS_SECRET_ACCESS_KEY")]
    client_of.cache_clear()
    monkeypatch.setattr(S3Client, "__init__", None)
    monkeypatch.delenv("PRIVDRIFT_RUN_SECRET")
    stored.baseline(tmp_path, "accepted")
    stored.report(tmp_path)
    stored.history(tmp_path, as_json=True)
    assert '"mia_auc"' in capsys.readouterr().out
    written = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    for text in (result.stdout.encode(), result.stderr.encode(), *written):
        assert not any(secret in text for secret in secrets)


def test_a_signed_model_is_mended_from_another_folder(apart, tmp_path):
    settings = *apart, "learner.model=river.logistic", "learner.epochs=1", "references.offline=0"
    run_jobs(tmp_path / "first", *settings, jobs=JOBS[:2])
    store = LEARNER.store(tmp_path / "first")
    newest = store.verify(store.numbers()[-1])
    store.file(newest, newest.model_file(MODEL)).put(b"cut")
    run_jobs(tmp_path / "second", *settings, jobs=["learner"])
    assert store.verify(newest.number).checksums == newest.checksums


def test_weights_that_reached_the_bucket_stay_charged_when_the_disk_is_lost(
    apart, tmp_path, monkeypatch
):
    settings = *apart, "dp.noise=1", "dp.disjoint=false", "references.offline=0", "learner.epochs=1"

    def at_the_second_upload(made):
        if sum("files/00000002." in key for method, key in made if method == "put_object") == 2:
            made.pop()
            raise Crash

    with requests(monkeypatch, at_the_second_upload), pytest.raises(Crash):
        run_jobs(tmp_path / "lost", *settings, jobs=JOBS[:2])
    shutil.rmtree(tmp_path / "lost")
    config, _ = run_jobs(tmp_path / "new", *settings, jobs=["learner"])
    store = LEARNER.store(tmp_path / "new")
    steps = [store.manifest(number).facts[MODEL]["steps"] for number in store.numbers()]
    assert steps == [config.dp.epoch_steps * passes for passes in (1, 3, 4)]


def test_a_bucket_that_is_behind_the_log_is_refused(apart, tmp_path):
    run_jobs(tmp_path, *apart, "learner.epochs=1", jobs=JOBS[:2])
    LEARNER.store(tmp_path).manifest_file(3).delete()
    with pytest.raises(RunError, match="the bucket is behind its log"):
        run_jobs(tmp_path, *apart, "learner.epochs=1", jobs=["learner"])


def test_a_gate_a_publisher_and_a_monitor_need_no_common_disk(s3, kafka, tmp_path):
    topic = Topic(kafka, tmp_path, 1)
    topic.write([loan(n) for n in range(400)])
    topic.open("own_trainer", *storage(s3))
    topic.do("replay")
    (publisher := tmp_path / "publisher").mkdir()
    shutil.copy(topic.out / "run.json", publisher)
    (model := tmp_path / "model.onnx").write_bytes(linear(np.eye(3, 2)).SerializeToString())
    trainer.publish(publisher, model, f"0:{topic.state().gated[0]}")
    topic.open("own_trainer", *storage(s3), f"out={tmp_path / 'monitor'}")
    topic.do("monitor")
    (audit,) = audits(tmp_path / "monitor")
    assert audit.one("mia_auc", attack="loss", cohort="all")
    assert stored_layout(tmp_path / "monitor").classes == tuple(topic.config.data.classes)
    with pytest.raises(RunError, match="the run folder is behind its log"):
        topic.do("replay")
