"""Runs with a damaged snapshot, beside the same runs without."""

import shutil

import pytest

from privdrift.cli.processes import supervisor
from privdrift.cli.processes.jobs import do_job
from privdrift.cli.run_folder.opening import run_of
from privdrift.learners.snapshots.model_sets import LEARNER, MODEL, REFERENCES
from privdrift.monitor.live.announcements import Announcements
from privdrift.streams import RunError
from privdrift.streams.progress import silent
from privdrift.streams.transport.stream import SNAPSHOTS
from support.crashes import Crash
from support.runs import audits, numbers, run_jobs

SETTINGS = ("data.limit=200", "monitor.attacks=snapshot_difference")
"""Three windows of two epochs."""
PRIVATE = ("dp.noise=4", "dp.rate=0.1", "dp.steps=2", "dp.canaries=60", "references.offline=0")
TRAINING = ("replay", "learner", "references")
HARMS = {
    "cut": lambda file: file.write_bytes(file.read_bytes()[:-10]),
    "altered": lambda file: file.write_bytes(file.read_bytes()[::-1]),
    "removed": lambda file: file.unlink(),
}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    out = tmp_path_factory.mktemp("trained")
    run_jobs(out, *SETTINGS, jobs=TRAINING)
    return out


@pytest.fixture(scope="module")
def whole(trained, tmp_path_factory):
    out = shutil.copytree(trained, tmp_path_factory.mktemp("whole") / "run")
    run_jobs(out, *SETTINGS, jobs=["monitor"])
    return out


@pytest.fixture
def out(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "run")


def harm(out, number, name="model.safetensors", how="cut", model_set=LEARNER):
    HARMS[how](file := model_set.store(out).manifest_file(number).parent / name)
    return f"{file} is damaged"


def advance(out, job, steps, *settings):
    left = iter(range(steps - 1, -1, -1))

    def count(*_):
        if not next(left):
            raise Crash

    with pytest.raises(Crash):
        run_jobs(out, *settings, jobs=[job], progress=count)


def checksums(out, model_set=LEARNER):
    store = model_set.store(out)
    return [store.verify(number).checksums for number in store.numbers()]


def aucs(out):
    found = (n for n in numbers(out) if n[1] == "mia_auc")
    return {(int(n[0]), n[2]["attack"], n[2]["cohort"]): n[3] for n in found}


@pytest.mark.parametrize("how", HARMS)
@pytest.mark.parametrize("name", ["model.optimiser.safetensors", "manifest.json"])
def test_the_newest_is_named_and_mended_and_announced_once(trained, out, caplog, name, how):
    said = harm(out, 6, name, how), harm(out, 5)
    config, folder = run_jobs(out, *SETTINGS, jobs=["learner"])
    assert all(sentence in caplog.text for sentence in said)
    assert checksums(out) == checksums(trained)
    with run_of(config, folder).connect() as stream:
        assert stream.log.end(stream.topic(SNAPSHOTS))[0] == 7


def test_the_monitor_waits_for_the_mending_and_loses_no_reading(whole, tmp_path, monkeypatch):
    run_jobs(tmp_path, *SETTINGS, jobs=["replay"])
    waits = ["references", "learner"]
    for job in reversed(waits):
        advance(tmp_path, job, 4, *SETTINGS)
    harm(tmp_path, 4)
    harm(tmp_path, 4, "offline-1.safetensors", model_set=REFERENCES)
    monkeypatch.setattr(
        Announcements, "pause", lambda *_: run_jobs(tmp_path, *SETTINGS, jobs=[waits.pop()])
    )
    run_jobs(tmp_path, *SETTINGS, jobs=["monitor"])
    assert not waits
    assert numbers(tmp_path) == numbers(whole)
    assert checksums(tmp_path, REFERENCES) == checksums(whole, REFERENCES)


def test_run_audits_a_mended_last_snapshot_even_if_the_monitor_was_first(whole, out, monkeypatch):
    def monitor_first(config, folder, jobs):
        for job in reversed(jobs):
            do_job(job, config, folder, silent, supervised=True)
            audited.append(len(audits(out)))

    audited = []
    harm(out, 6)
    monkeypatch.setattr(supervisor, "_run_jobs", monitor_first)
    supervisor.supervise(*run_jobs(out, *SETTINGS, jobs=["replay"]))
    assert audited == [5, 5, 5, 5, 6]
    assert numbers(out) == numbers(whole)


def test_an_older_one_costs_only_the_readings_that_need_it_and_is_counted_once(whole, out):
    said = harm(out, 2), harm(out, 5, "manifest.json", model_set=REFERENCES)
    advance(out, "monitor", 2, *SETTINGS)
    run_jobs(out, *SETTINGS, jobs=["monitor"])
    found = {int(f.snapshot): f for f in audits(out)}
    skipped = {number: f.one("skipped_snapshots").value for number, f in found.items()}
    assert skipped == {1: 0, 3: 1, 4: 1, 5: 1, 6: 1}
    for sentence, number in zip(said, (3, 5), strict=True):
        assert [n for n, f in found.items() if sentence in " ".join(f.warnings)] == [number]
    assert found[5].verdict.status == "inconclusive"
    few, every = (
        {key: auc for key, auc in aucs(run).items() if key[1] != "snapshot_difference"}
        for run in (out, whole)
    )
    calibrated = "rmia_offline", "lira_offline", "loss_difference"
    lost = {key for key in every if key[0] == 2 or (key[0] == 5 and key[1] in calibrated)}
    assert few.keys() == every.keys() - lost
    assert {key[:2] for key in few if few[key] != every[key]} == {(5, "learned")}
    assert (4, "snapshot_difference", "B") in aucs(whole).keys() - aucs(out).keys()


@pytest.mark.parametrize("damaged", [[4], [3, 4]])
def test_embedded_clients_go_on_with_the_same_state(tmp_path, caplog, damaged):
    settings = "federation.clients=2", "learner.model=support.federated:tiny", "data.limit=60"
    calm, shaken = tmp_path / "calm", tmp_path / "shaken"
    run_jobs(calm, *settings, jobs=["replay"])
    advance(calm, "learner", 4, *settings)
    shutil.copytree(calm, shaken)
    for number in damaged:
        harm(shaken, number, "model.client-1.state.optimiser.safetensors", "removed")
    for out in (calm, shaken):
        run_jobs(out, *settings, jobs=["learner"])
    assert caplog.text.count("is damaged") == len(damaged)
    assert LEARNER.store(shaken).verify(6).checksums == LEARNER.store(calm).verify(6).checksums


def test_under_dp_the_repeat_is_charged_and_its_weights_take_no_announced_number(tmp_path):
    settings, store = (*SETTINGS, *PRIVATE), LEARNER.store(tmp_path)
    run_jobs(tmp_path, *settings, jobs=["replay"])
    advance(tmp_path, "learner", 4, *settings)
    announced = store.manifest(4)
    harm(tmp_path, 4)
    run_jobs(tmp_path, *settings, "monitor.every=2", jobs=["learner", "monitor"])
    assert (store.manifest(4), store.is_sound(4)) == (announced, False)
    assert store.verify(6).facts[MODEL]["steps"] == 3 * 2
    assert [f.snapshot for f in audits(tmp_path)] == ["2", "6"]
    assert "120 canaries" in audits(tmp_path)[-1].details["promise"]

    (ledger,) = (tmp_path / "ledgers").iterdir()
    spent = ledger.read_bytes()
    harm(tmp_path, 6)
    run_jobs(tmp_path, *settings, jobs=["learner"])
    assert ledger.read_bytes() == spent


def test_a_dp_budget_is_not_spent_on_a_return_to_an_earlier_window(tmp_path):
    settings = *SETTINGS, *PRIVATE, "dp.epsilon=3"
    run_jobs(tmp_path, *settings, jobs=["replay"])
    advance(tmp_path, "learner", 3, *settings)
    (ledger,) = (tmp_path / "ledgers").iterdir()
    spent = ledger.read_bytes()
    for number in (2, 3):
        harm(tmp_path, number)
    with pytest.raises(RunError, match="from window 1 could spend all"):
        run_jobs(tmp_path, *settings, jobs=["learner"])
    assert ledger.read_bytes() == spent


def test_a_file_that_cannot_be_read_is_not_taken_for_damaged(out):
    harm(out, 6, how="removed")
    (LEARNER.store(out).manifest_file(6).parent / "model.safetensors").mkdir()
    with pytest.raises(RunError, match="cannot read the snapshot file"):
        run_jobs(out, *SETTINGS, jobs=["learner"])


def test_an_older_copy_of_a_run_on_kafka_is_refused(kafka, tmp_path):
    settings = *SETTINGS, f"log.brokers={kafka}"
    run_jobs(tmp_path / "new", *settings, jobs=["replay"])
    advance(tmp_path / "new", "learner", 1, *settings)
    shutil.copytree(tmp_path / "new", tmp_path / "old")
    advance(tmp_path / "new", "learner", 2, *settings)
    for job in ("learner", "monitor"):
        with pytest.raises(RunError, match=r"behind its log: snapshot 3 .* ends at snapshot 1"):
            run_jobs(tmp_path / "old", *settings, jobs=[job])
