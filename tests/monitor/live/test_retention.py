"""Runs that delete what they no longer need, beside the same runs that keep everything."""

import json
import shutil
from contextlib import closing

import numpy as np
import pytest

from privdrift.cli.run_folder.opening import run_of, stored_config
from privdrift.learners.external.publishing import publish
from privdrift.learners.snapshots import store as snapshots
from privdrift.learners.snapshots.model_sets import LEARNER, REFERENCES
from privdrift.monitor.history import history
from privdrift.monitor.history.history import History
from privdrift.monitor.history.kept_snapshots import KeptSnapshots
from privdrift.monitor.live import retention
from privdrift.monitor.readings import Alert, Findings, Verdict
from privdrift.streams import InputError, RunError
from privdrift.streams.run.folder import RunFolder
from privdrift.streams.transport import replay
from privdrift.streams.transport.stream import SNAPSHOTS, WINDOWS
from privdrift.streams.transport.windows import follow_plan
from support.crashes import Crash
from support.onnx_files import linear
from support.runs import audits, numbers, run_jobs
from support.streams import numbered
from support.topics import Topic, loan

pytestmark = pytest.mark.slow

SETTINGS = ("window.size=300", "monitor.attacks=snapshot_difference", "log.partitions=2")
"""Six windows of two epochs, which end within messages and between them."""
LIMITS = ("retention.snapshots=2", "retention.windows=1")
MODEL_SETS = (LEARNER, REFERENCES)


@pytest.fixture(scope="module", autouse=True)
def to_scale():
    """Such short runs would otherwise have a message a cohort, and every audit as a candidate."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(history, "CANDIDATES", 1)
        patch.setattr(replay, "_USUAL_BYTES", 8000)
        yield


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    out = tmp_path_factory.mktemp("trained")
    run_jobs(out, *SETTINGS, jobs=("replay", "learner", "references"))
    return out


@pytest.fixture(scope="module")
def whole(trained, tmp_path_factory):
    out = shutil.copytree(trained, tmp_path_factory.mktemp("whole") / "run")
    run_jobs(out, *SETTINGS, jobs=["monitor"])
    return out


def advance(out, job, steps, *settings, **options):
    """Start a job, and kill it after so many snapshots or audits."""
    left = iter(range(steps - 1, -1, -1))

    def count(*_):
        if not next(left):
            raise Crash

    with pytest.raises(Crash):
        run_jobs(out, *settings, jobs=[job], progress=count, **options)


def stored(out, model_set=LEARNER):
    return model_set.store(out).numbers()


def weights(out, model_set):
    return model_set.store(out).manifest(stored(out, model_set)[-1]).checksums


def readable(out):
    """The windows whose records can still be read."""
    found = []
    with run_of(stored_config(folder := RunFolder.open(out)), folder).connect() as stream:
        for number in range(1, min(6, stream.last_note(WINDOWS, 0)["number"]) + 1):
            try:
                found.append(next(follow_plan(stream, number))[0].number)
            except RunError as error:
                assert "deleted by retention.windows" in str(error)
    return found


def kept_snapshots(out):
    """The baseline, the fallback, and where the peaks that the last audit reports were reached."""
    found = audits(out)
    peaks = {
        next(
            f.snapshot
            for f in found
            if (auc := f.one("mia_auc", **peak.labels)) and auc.value == peak.value
        )
        for peak in found[-1].select("mia_auc_peak")
    }
    quiet = (f for f in found if not any(alert.kind.startswith("mia_") for alert in f.alerts))
    passed = [f.snapshot for f in quiet if f.verdict.status == "within budget"]
    return set(map(int, {found[-1].details["baseline"]["snapshot"], *passed[-1:], *peaks}))


def test_nothing_is_deleted_unless_the_config_asks(whole):
    assert stored(whole) == stored(whole, REFERENCES) == list(range(1, 13))
    assert readable(whole) == [1, 2, 3, 4, 5, 6]


def test_a_run_restarted_at_every_step_has_the_same_weights_and_readings(whole, tmp_path):
    settings = *SETTINGS, *LIMITS
    for _ in range(12):
        run_jobs(tmp_path, *settings, jobs=["replay"])
        for job in ("learner", "references", "monitor"):
            advance(tmp_path, job, 1, *settings)
    run_jobs(tmp_path, *settings)
    assert numbers(tmp_path) == numbers(whole)
    assert readable(tmp_path) == [6]
    for model_set in MODEL_SETS:
        assert weights(tmp_path, model_set) == weights(whole, model_set)
        assert (
            set(stored(tmp_path, model_set))
            == kept_snapshots(whole) | {11, 12}
            != set(range(1, 13))
        )


def test_the_least_retention_leaves_enough_to_mend_the_newest_snapshot(whole, tmp_path):
    settings = *SETTINGS, *LIMITS
    run_jobs(tmp_path, *settings, jobs=["replay"])
    for steps in (5, 1):  # to a window's first epoch, and then to its last
        for job in ("learner", "references", "monitor"):
            advance(tmp_path, job, steps, *settings)
        assert readable(tmp_path)[0] == 3
        for model_set in MODEL_SETS:
            newest = stored(tmp_path, model_set)[-1]
            model_set.store(tmp_path).manifest_file(newest).write_text("{")
            advance(tmp_path, model_set.name, 1, *settings)
            assert model_set.store(tmp_path).is_sound(newest)
    run_jobs(tmp_path, *settings)
    assert numbers(tmp_path) == numbers(whole)


def test_snapshots_ahead_of_the_monitor_stay_and_those_passed_over_go(trained, whole, tmp_path):
    out, settings = shutil.copytree(trained, tmp_path / "run"), (*SETTINGS, "monitor.every=7")
    advance(out, "monitor", 1, *settings, *LIMITS)
    assert stored(out) == stored(out, REFERENCES) == list(range(6, 13))
    assert readable(out) == [4, 5, 6]
    run_jobs(out, *settings, *LIMITS, jobs=["monitor"])
    few, every = ([n for n in numbers(run) if n[1] == "mia_auc"] for run in (out, whole))
    assert few == [n for n in every if n[0] in ("7", "12")]


def test_behind_a_long_queue_snapshots_are_listed_less_often_and_all_go_in_the_end(
    trained, whole, tmp_path, monkeypatch
):
    out, swept = shutil.copytree(trained, tmp_path / "run"), []
    discard = snapshots.SnapshotStore.discard

    def noted(store, through, kept):
        swept.append(through + 2)
        discard(store, through, kept)

    monkeypatch.setattr(retention, "_LISTED", 2)
    monkeypatch.setattr(snapshots.SnapshotStore, "discard", noted)
    run_jobs(out, *SETTINGS, *LIMITS, jobs=["monitor"])
    # After audit n, once half of the 12 - n that wait have been audited since the last time.
    assert swept[::2] == [4, 7, 9, 10, 11, 12]
    assert set(stored(out)) == kept_snapshots(whole) | {11, 12}


def test_diverged_references_hold_back_no_records(tmp_path):
    settings = *SETTINGS, *LIMITS, "monitor.every=12"
    config, folder = run_jobs(tmp_path, *settings, jobs=("replay", "learner"))
    with run_of(config, folder).connect() as stream:
        stream.post(SNAPSHOTS, REFERENCES.partition, {"number": 1, "end": True, "fault": "NaN"})
    run_jobs(tmp_path, *settings, jobs=["monitor"])
    assert readable(tmp_path) == [6]


def test_references_that_diverged_ahead_of_the_monitor_lose_their_old_snapshots(trained, tmp_path):
    out, settings = shutil.copytree(trained, tmp_path / "run"), (*SETTINGS, "monitor.every=12")
    with run_of(stored_config(folder := RunFolder.open(out)), folder).connect() as stream:
        stream.post(SNAPSHOTS, REFERENCES.partition, {"number": 13, "end": True, "fault": "NaN"})
    run_jobs(out, *settings, *LIMITS, jobs=["monitor"])
    assert stored(out) == stored(out, REFERENCES) == [11, 12]


@pytest.mark.parametrize("step", ["sync_folder", "shutil.rmtree"])
def test_a_kill_while_deleting_leaves_whole_snapshots_only(whole, tmp_path, monkeypatch, step):
    out = shutil.copytree(whole, tmp_path / "run")

    def killed(folder):
        if step == "shutil.rmtree":
            (folder / "model.safetensors").unlink()
        raise Crash

    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr(f"{snapshots.__name__}.{step}", killed)
        run_jobs(out, *SETTINGS, *LIMITS, jobs=["monitor"])
    store = LEARNER.store(out)
    assert all(store.read(store.manifest(n), "model.safetensors") for n in stored(out))
    run_jobs(out, *SETTINGS, *LIMITS)
    for model_set in MODEL_SETS:
        left = {int(path.name) for path in model_set.store(out).path.iterdir()}
        assert left == kept_snapshots(whole) | {11, 12}
    with pytest.raises(RunError, match=r"is missing .* retention\.snapshots"):
        store.manifest(min(set(range(1, 13)) - left))


def test_a_failure_to_delete_is_said_once_and_stops_no_audit(
    trained, tmp_path, monkeypatch, caplog
):
    def refuse(_):
        raise PermissionError(13, "Permission denied")

    out = shutil.copytree(trained, tmp_path / "run")
    monkeypatch.setattr(snapshots, "sync_folder", refuse)
    run_jobs(out, *SETTINGS, *LIMITS, "monitor.every=6", jobs=["monitor"])
    assert [f.snapshot for f in audits(out)] == ["6", "12"]
    assert caplog.text.count("cannot delete old snapshots") == 1


def test_references_that_trail_the_monitor_can_still_restart(whole, tmp_path):
    settings = *SETTINGS, *LIMITS, "monitor.patience=0.01", "monitor.every=6"
    run_jobs(tmp_path, *settings, jobs=("replay", "learner"))
    advance(tmp_path, "monitor", 1, *settings, supervised=False)  # before they have begun
    advance(tmp_path, "references", 5, *settings)
    run_jobs(tmp_path, *settings, jobs=["monitor"], supervised=False)
    assert stored(tmp_path, REFERENCES) == [4, 5]
    assert readable(tmp_path) == [3, 4, 5, 6]
    run_jobs(tmp_path, *settings, jobs=["references"])
    assert weights(tmp_path, REFERENCES) == weights(whole, REFERENCES)


def test_a_replay_resumes_behind_deleted_records_and_still_refuses_other_data(
    trained, tmp_path, monkeypatch
):
    settings = *SETTINGS, *LIMITS, "monitor.every=6"

    def until_four_windows(done, *_):
        if done > 1200:
            raise Crash

    def first_record_changed(start, *rest, **columns):
        batch = numbered(start, *rest, **columns)
        batch.x[0, 1] += start == 0
        return batch

    with pytest.raises(Crash):
        run_jobs(tmp_path, *settings, jobs=["replay"], progress=until_four_windows)
    for job, steps in {"learner": 6, "references": 6, "monitor": 1}.items():
        advance(tmp_path, job, steps, *settings)
    with monkeypatch.context() as patch, pytest.raises(InputError, match="the data differs"):
        patch.setattr("support.streams.numbered", first_record_changed)
        run_jobs(tmp_path, *settings, jobs=["replay"])
    run_jobs(tmp_path, *settings, jobs=("replay", "learner"))
    assert readable(tmp_path) == [3, 4, 5, 6]
    assert weights(tmp_path, LEARNER) == weights(trained, LEARNER)


def test_what_may_yet_become_the_baseline_stays_and_then_what_did(tmp_path, monkeypatch):
    monkeypatch.setattr(history, "CANDIDATES", 5)
    settings = *SETTINGS, *LIMITS, "references.offline=0", "monitor.attacks="
    run_jobs(tmp_path, *settings, jobs=("replay", "learner"))
    advance(tmp_path, "monitor", 9, *settings)
    assert set(stored(tmp_path)) >= {5, 6, 7, 8, 9}
    plain = {5, 6, 7} - kept_snapshots(tmp_path)
    assert plain
    with closing(History(tmp_path)) as kept:
        for number in sorted(plain):
            kept.request_baseline(number, "approved")
    run_jobs(tmp_path, *settings, jobs=["monitor"])
    assert set(stored(tmp_path)) == kept_snapshots(tmp_path) | plain | set(range(8, 13))


def test_the_dp_promise_is_tested_on_the_same_canaries(tmp_path):
    private = "dp.noise=4", "dp.rate=0.1", "dp.steps=2", "dp.canaries=60", "dp.seed=1"
    settings = *private, "data.limit=200", "window.size=100", "references.offline=0"
    settings += "monitor.pool=240", "monitor.every=11"
    run_jobs(tmp_path / "all", *settings, jobs=("replay", "learner"))
    shutil.copytree(tmp_path / "all", tmp_path / "few")
    run_jobs(tmp_path / "all", *settings, jobs=["monitor"])
    run_jobs(tmp_path / "few", *settings, *LIMITS, jobs=["monitor"])
    assert "at snapshot 12 on" in (told := audits(tmp_path / "few")[-1].details["promise"])
    assert "240 canaries" in told
    assert numbers(tmp_path / "few") == numbers(tmp_path / "all")
    assert stored(tmp_path / "few") == [6, 8, 10, 11, 12]


def test_an_outside_trainers_models_go_too_and_it_publishes_on(kafka, tmp_path):
    topic, model = Topic(kafka, tmp_path, 1), tmp_path / "model.onnx"
    topic.write([loan(n) for n in range(900)])
    topic.open("own_trainer", "monitor.attacks=snapshot_difference", "monitor.every=3", LIMITS[0])
    topic.do("replay")
    for number in range(1, 7):
        model.write_bytes(linear(np.eye(3, 2) * number / 1000).SerializeToString())
        made = publish(topic.run, topic.config.trainer, model, {0: 100 * number}, None)
        assert made.number == number
        if number % 3 == 0:
            topic.do("monitor")
    assert stored(topic.out) == [3, 5, 6]
    assert audits(topic.out)[-1].one("mia_auc", attack="snapshot_difference", cohort="recent")


def audit(snapshot, status, aucs, *kinds):
    findings = Findings(str(snapshot), verdict=Verdict(status, "", "loss", weak=True))
    findings.alerts += [Alert(kind, "A", "1", "") for kind in kinds]
    for cohort, auc in aucs.items():
        findings.add("audit_records", {"cohort": cohort, "role": "member"}, 100)
        findings.add("mia_auc", {"attack": "loss", "cohort": cohort}, auc)
    return findings


def marked(history):
    """With a restart after each audit."""
    marks = KeptSnapshots()
    for findings in history:
        marks.add(findings)
        marks = KeptSnapshots(json.loads(json.dumps(marks.state())))
    return marks


def test_the_fallback_is_the_newest_snapshot_that_check_passes():
    passing = [audit(1, "within budget", {}), audit(2, "within budget", {}, "data_drift")]
    failing = [audit(3, "within budget", {}, "mia_rise"), audit(4, "inconclusive", {})]
    assert marked([*passing, *failing]).numbers() == {2}


def test_a_peak_outlasts_a_failed_audit_but_not_its_cohort():
    steps = [{"A": 0.7}, {"A": 0.8, "B": 0.6}, {"A": 0.6, "B": 0.7}, {"A": 0.6, "B": 0.7}, {}]
    marks = marked(audit(n, "over budget", aucs) for n, aucs in enumerate(steps, 1))
    assert marks.numbers() == {2, 3}
    marks.add(audit(6, "over budget", {"B": 0.5}))
    assert marks.numbers() == {3}
