import csv
import json
import shutil
import threading
import urllib.request
from concurrent.futures import Future
from urllib.error import HTTPError

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families
from sklearn.metrics import roc_auc_score

from privdrift.cli.run_folder.opening import run_of
from privdrift.learners.networks.scoring import TorchModel
from privdrift.learners.recipe import Recipe
from privdrift.learners.settings import LearnerSettings
from privdrift.learners.snapshots.model_sets import LEARNER
from privdrift.monitor.history import pool_table
from privdrift.monitor.serving.gauges import Gauges
from privdrift.monitor.serving.server import serving
from privdrift.streams import DataSettings, InputError, RunError
from support.runs import audits, numbers, privdrift, run_jobs
from support.streams import numbered, three_cohorts

SETTINGS = ("window.size=300", "monitor.attacks=snapshot_difference", "references.offline=2")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Six windows of two epochs, not yet audited."""
    out = tmp_path_factory.mktemp("trained")
    return out, *run_jobs(out, *SETTINGS, jobs=("replay", "learner", "references"))


@pytest.fixture(scope="module")
def audited(trained, tmp_path_factory):
    out = shutil.copytree(trained[0], tmp_path_factory.mktemp("audited") / "run")
    run_jobs(out, *SETTINGS, jobs=["monitor"])
    return out


@pytest.fixture
def out(trained, tmp_path):
    return shutil.copytree(trained[0], tmp_path / "run")


def losses_under(out, snapshot, records):
    store = LEARNER.store(out)
    model = TorchModel(
        Recipe(LearnerSettings(model="mlp")), three_cohorts(DataSettings(), 0).schema, "cpu"
    )
    model.load(store.read(store.manifest(snapshot), "model.safetensors"))
    logits = model.scores(records.x).astype(float)
    return np.log(np.exp(logits).sum(1)) - logits[np.arange(len(records)), records.y]


def test_readings_equal_scikit_learns_on_the_records_trained_so_far(trained, audited):
    _, config, folder = trained
    fifth = audits(audited)[4]  # the first epoch of B's first window
    for cohort, span in {"A": (0, 600), "B": (600, 900), "recent": (600, 900)}.items():
        records = numbered(*span)
        roles = run_of(config, folder).holdout.roles(records)
        records, member = records[roles.audited], roles.member[roles.audited]
        losses = losses_under(audited, 5, records)
        reading = fifth.one("mia_auc", attack="loss", cohort=cohort)
        assert reading.value == pytest.approx(roc_auc_score(member, -losses), abs=1e-4)
        assert fifth.one("audit_records", cohort=cohort, role="member").value == member.sum()
    gain = losses_under(audited, 4, records) - losses
    reading = fifth.one("mia_auc", attack="snapshot_difference", cohort="B")
    assert reading.value == pytest.approx(roc_auc_score(member, gain), abs=1e-4)
    assert fifth.one("mia_auc", cohort="C") is None

    for protocol, stop in {"additive": 9200, "uniform": 9300}.items():
        others = losses_under(audited, 5, numbered(9000, stop))
        truth = np.r_[np.ones(member.sum()), np.zeros(len(others))]
        expected = roc_auc_score(truth, -np.r_[losses[member], others])
        reading = fifth.one("protocol_auc", protocol=protocol, cohort="B")
        assert reading.value == pytest.approx(expected, abs=1e-4)


def test_every_probe_succeeds_and_a_reference_drives_the_verdict(audited):
    for findings in audits(audited):
        assert all(reading.value for reading in findings.select("probe_success")), findings.warnings
        assert (findings.verdict.attack, findings.verdict.weak) == ("rmia_offline", False)


@pytest.mark.slow
@pytest.mark.parametrize("step", ["inside the commit", "after the commit"])
def test_a_monitor_that_crashes_at_every_audit_stores_the_same(audited, out, monkeypatch, step):
    calls, save = [], pool_table.save_pool

    def crash(*_):
        raise RunError("crash")

    def save_then_crash(db, rows):
        save(db, rows)
        calls.append(1)
        if len(calls) % 2:
            crash()

    if step == "inside the commit":
        monkeypatch.setattr(pool_table, "save_pool", save_then_crash)
    progress = crash if step == "after the commit" else lambda *_: None
    for _ in range(12):
        with pytest.raises(RunError, match="crash"):
            run_jobs(out, *SETTINGS, jobs=["monitor"], progress=progress)
    run_jobs(out, *SETTINGS, jobs=["monitor"])
    assert len(audits(out)) == 12
    assert numbers(out) == numbers(audited)


def test_every_nth_snapshot_and_the_last_read_as_they_do_when_all_are_audited(audited, out):
    run_jobs(out, *SETTINGS, "monitor.every=5", jobs=["monitor"])
    assert [findings.snapshot for findings in audits(out)] == ["5", "10", "12"]
    few, every = ([n for n in numbers(run) if n[1] == "mia_auc"] for run in (out, audited))
    assert few == [n for n in every if n[0] in ("5", "10", "12")]


def test_progress_advances_by_epoch(out):
    done = []
    settings = *SETTINGS, "monitor.every=3"
    run_jobs(out, *settings, jobs=["monitor"], progress=lambda records, *_: done.append(records))
    assert done == [450, 900, 1350, 1800, 1800]


def test_bad_records_are_counted_as_far_as_the_snapshot_and_the_last_has_all(tmp_path):
    # The replay has ended before the first audit, and the last window is full.
    data = "data.name=support.streams:with_bad_rows", "window.size=50", "learner.epochs=1"
    run_jobs(tmp_path, *data, "references.offline=0")
    assert [findings.one("bad_records").value for findings in audits(tmp_path)] == [1, 3, 3, 7]


def test_cohorts_that_come_and_go_between_two_audits_are_counted_in_a_warning(tmp_path):
    data = "data.name=support.streams:with_bad_rows", "window.size=10", "learner.epochs=1"
    run_jobs(tmp_path, *data, "references.offline=0", "monitor.every=13", "monitor.pool=2")
    thirteen, eight = ([w for w in f.warnings if "of their own" in w] for f in audits(tmp_path))
    assert ("of 5 cohort(s)" in thirteen[0], eight) == (True, [])


def test_missing_references_are_said_and_never_pass_for_safe(tmp_path):
    jobs = ("replay", "learner", "monitor")
    run_jobs(tmp_path, "monitor.patience=0.2", jobs=jobs, supervised=False)
    last = audits(tmp_path)[-1]
    assert any("references were missing" in warning for warning in last.warnings)
    assert {r.labels["attack"] for r in last.select("mia_auc")} == {"loss", "learned"}
    assert (last.verdict.status, last.verdict.weak) == ("inconclusive", True)


def test_own_attacks_and_probes_run_and_one_failure_hides_nothing_else(tmp_path):
    broken, sound = "support.plugins:broken_probe", "support.plugins:pool_size"
    attack = "support.plugins:true_logit"
    run_jobs(tmp_path, f"monitor.probes={broken},{sound}", f"monitor.attacks={attack}")
    last = audits(tmp_path)[-1]
    assert [r.labels["probe"] for r in last.select("probe_success") if not r.value] == [broken]
    assert f"The probe {broken} failed: ZeroDivisionError: no luck" in last.warnings
    units = sum(r.value for r in last.select("audit_records", cohort="all"))
    assert [(r.labels["name"], r.value) for r in last.select("probe_value")] == [("pool", units)]
    assert last.one("mia_auc", attack=attack, cohort="C")


def test_exported_outputs_give_audit_the_monitors_numbers(trained, out):
    exports = ("monitor.outputs=true", "monitor.exposed=5", "monitor.every=12")
    run_jobs(out, *SETTINGS, *exports, jobs=["monitor"])
    (last,) = audits(out)
    lines = privdrift("audit", out / "outputs" / "12.parquet", "--json").stdout.splitlines()
    found = [r for r in map(json.loads, lines) if r["metric"] == "mia_auc"]
    for attack in ("loss", "rmia_offline"):
        for cohort in ("A", "B", "C", "all"):
            labels = {"attack": attack, "cohort": cohort}
            (again,) = [r["value"] for r in found if r["labels"] == labels]
            assert again == pytest.approx(last.one("mia_auc", **labels).value, abs=1e-4)
    with (out / "exposed.csv").open(encoding="utf-8-sig") as file:
        exposed = [int(row["id"]) for row in csv.DictReader(file)]
    assert len(exposed) == 5
    assert run_of(*trained[1:]).holdout.roles(numbered(0, 1800)).member[exposed].all()


def test_a_monitor_that_prometheus_scrapes_stays_up_for_one_last_scrape(audited):
    gauges, started, may_end = Gauges("run"), Future(), threading.Event()

    def monitor():
        with serving(gauges, str, "127.0.0.1", 0) as url:
            started.set_result(url)
            may_end.wait()
            gauges.show(audits(audited)[-1])

    def scrape():
        headers = {"X-Prometheus-Scrape-Timeout-Seconds": "10"}
        request = urllib.request.Request(f"{started.result()}/metrics", headers=headers)
        return urllib.request.urlopen(request).read()

    thread = threading.Thread(target=monitor)
    thread.start()
    assert b"mia_auc" not in scrape()
    may_end.set()
    thread.join(1.5)
    assert b"mia_auc" in scrape()
    thread.join()


def test_the_metrics_page_holds_the_newest_audit_and_nothing_before_the_first(audited):
    name, gauges, history = 'a "run"\\\n', Gauges('a "run"\\\n'), audits(audited)

    def scrape(url):
        page = urllib.request.urlopen(f"{url}/metrics").read().decode()
        return [s for family in text_string_to_metric_families(page) for s in family.samples]

    with serving(gauges, lambda: "page", "127.0.0.1", 0) as url:
        assert [s.name for s in scrape(url)] == ["privdrift_monitor_start_timestamp_seconds"]
        gauges.show(history[-1])
        gauges.show(history[0])
        samples = scrape(url)
        assert urllib.request.urlopen(url).read() == b"page"
        with pytest.raises(HTTPError, match="404"):
            urllib.request.urlopen(f"{url}/run.json")
        port = int(url.rpartition(":")[2])
        with pytest.raises(InputError, match="in use"), serving(gauges, str, "127.0.0.1", port):
            pass
    labels = {"attack": "loss", "cohort": "A"}
    reading = history[0].one("mia_auc", **labels)
    served = {s.name: s.value for s in samples if s.labels == {"run": name, **labels}}
    ends = [served[f"privdrift_mia_auc{end}"] for end in ("", "_low", "_high")]
    assert ends == [reading.value, reading.low, reading.high]
    assert not [s for s in samples if s.labels.get("cohort") == "C"]
