import json
import subprocess
import sys

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, balanced_accuracy_score

from privdrift.monitor.drift.settings import DriftSettings
from privdrift.monitor.drift.watch import DriftWatch
from privdrift.monitor.readings import Findings
from privdrift.streams.batch import Batch
from privdrift.streams.errors import InputError

KINDS = ["concept_drift", "label_drift", "data_drift"]


def window(rng, size=2000, error=0.2, ones=0.5, mean=0.0, width=3):
    """Two classes, a known error rate, and a first feature of known mean."""
    x = rng.normal(size=(size, width))
    x[:, 0] += mean
    y = (rng.random(size) < ones).astype(int)
    return Batch(x, y), y ^ (rng.random(size) < error)


def changed(rng, size=2000):
    return window(rng, size, error=0.6, ones=0.9, mean=1.5)


def audit(watch, snapshot="1"):
    findings = Findings(str(snapshot), time="")
    assert watch.report(findings) == [*{alert.kind: None for alert in findings.alerts}]
    return findings


def follow(windows, **settings):
    watch = DriftWatch(DriftSettings(**settings))
    audits = []
    for number, arguments in enumerate(windows):
        watch.observe(*arguments)
        audits.append(audit(watch, number))
    return audits


def episodes(audits):
    return {(alert.kind, int(alert.since)) for findings in audits for alert in findings.alerts}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.slow
@pytest.mark.parametrize(("size", "count"), [(10, 500), (450, 40), (2000, 30)])
def test_an_unchanged_stream_raises_nothing(rng, size, count):
    audits = follow(window(rng, size) for _ in range(count))
    assert not episodes(audits)
    gauges = {r.labels["kind"]: r.value for r in audits[-1].select("alert", cohort="recent")}
    assert gauges == dict.fromkeys(KINDS, 0)


def test_a_model_that_gets_better_raises_nothing(rng):
    errors = [*np.linspace(0.9, 0.4, 10), *[0.05] * 10, *[0.0] * 5]
    assert not episodes(follow(window(rng, error=error) for error in errors))


@pytest.mark.parametrize(
    ("kind", "change", "words"),
    [
        ("concept_drift", {"error": 0.4}, "error rate"),
        ("label_drift", {"ones": 0.8}, "mix of classes"),
        ("data_drift", {"mean": 0.8}, "'0' most"),
    ],
)
def test_a_lasting_shift_is_one_alert_of_its_own_kind_that_ends(rng, kind, change, words):
    audits = follow(window(rng, **(change if number >= 4 else {})) for number in range(12))
    assert episodes(audits) == {(kind, 4)}
    assert words in audits[4].alerts[0].message
    assert audits[4].one("alert", kind=kind).value == 1
    assert audits[-1].one("alert", kind=kind).value == 0


@pytest.mark.slow
@pytest.mark.parametrize("size", [10, 2000])
def test_a_shift_in_the_middle_of_a_block_is_one_alert(rng, size):
    parts = [window(rng, 5100), changed(rng, 10_900)]
    records = Batch.concat([part[0] for part in parts])
    predicted = np.concatenate([part[1] for part in parts])
    cuts = [slice(start, start + size) for start in range(0, len(records), size)]
    found = episodes(follow((records[cut], predicted[cut]) for cut in cuts))
    assert sorted(kind for kind, _ in found) == sorted(KINDS)
    assert all(5100 // size <= since <= 5600 // size for _, since in found)


def test_an_episode_keeps_its_start_while_the_stream_moves_and_a_later_shift_is_new(rng):
    audits = follow(window(rng, mean=mean) for mean in (0, 0, 1, 2, 3, 3, 3, 0))
    starts = [[alert.since for alert in findings.alerts] for findings in audits]
    assert starts == [[], [], ["2"], ["2"], ["2"], ["2"], [], ["7"]]


@pytest.mark.slow
def test_slow_creep_is_caught(rng):
    steps = np.linspace(0, 1, 80)
    audits = follow(window(rng, 2000, 0.2 + 0.1 * s, 0.5 + 0.2 * s, 0.5 * s) for s in steps)
    assert {kind for kind, _ in episodes(audits)} == set(KINDS)


def test_a_huge_sample_of_a_trivial_shift_is_significant_but_stays_quiet(rng):
    windows = [window(rng, 20_000), window(rng, 20_000, error=0.235, ones=0.56, mean=0.15)]
    assert not episodes(follow(windows, sample=20_000))
    eager = follow(windows, sample=20_000, least_shift=0, least_error_rise=0)
    assert episodes(eager) == {(kind, 1) for kind in KINDS}


def test_a_detection_between_audits_is_kept_and_repeated_until_the_next_window(rng):
    watch = DriftWatch(DriftSettings())
    for make in (window, window, changed, changed, changed, changed):
        watch.observe(*make(rng))
    first, second = audit(watch, 1), audit(watch, 2)
    assert [alert.kind for alert in first.alerts] == KINDS
    assert first.one("label_drift").value == pytest.approx(0.4, abs=0.05)
    assert [r.value for r in first.select("concept_drift")] == [1, 1, 1]
    assert second.alerts == first.alerts
    assert [r.value for r in second.readings] == [r.value for r in first.readings]
    watch.observe(*changed(rng))
    assert not audit(watch, 3).alerts


@pytest.mark.parametrize("sizes", [(), (0,), (10, 0, 10)])
def test_too_few_records_give_gaps_and_no_gauges(rng, sizes):
    watch = DriftWatch(DriftSettings())
    for size in sizes:
        watch.observe(*window(rng, size))
    findings = audit(watch)
    assert not findings.readings
    assert {*KINDS, "alert", "prequential_accuracy"} <= {gap.metric for gap in findings.gaps}
    assert all(gap.reason.startswith("not enough data") for gap in findings.gaps)


def test_without_predictions_only_concept_drift_is_missing(rng):
    findings = follow((window(rng)[0], None) for _ in range(2))[-1]
    assert [r.labels["kind"] for r in findings.select("alert")] == KINDS[1:]


def test_prequential_accuracies_match_scikit_learn(rng):
    y = rng.choice([0, 3, 7], 500, p=[0.8, 0.15, 0.05])
    predicted = np.where(rng.random(500) < 0.5, y, 0)
    findings = follow([window(rng), (Batch(np.zeros((500, 3)), y), predicted)])[-1]
    assert findings.one("prequential_accuracy").value == pytest.approx(accuracy_score(y, predicted))
    balanced = findings.one("prequential_balanced_accuracy").value
    assert balanced == pytest.approx(balanced_accuracy_score(y, predicted))


def test_a_class_that_appears_late_is_label_drift(rng):
    x = np.zeros((900, 1))
    audits = follow((Batch(x, np.resize(classes, 900)), None) for classes in ([0, 1], [0, 1, 5]))
    assert audits[1].one("label_drift").value == pytest.approx(1 / 3)
    assert "Class number 5 moved most, from 0% to 33%" in audits[1].alerts[0].message


def test_many_classes_in_small_windows_are_not_label_drift(rng):
    windows = ((Batch(np.zeros((200, 1)), rng.integers(100, size=200)), None) for _ in range(50))
    assert not episodes(follow(windows))


def test_more_classes_than_records_is_not_enough_data(rng):
    windows = ((Batch(np.zeros((200, 1)), rng.integers(5000, size=200)), None) for _ in range(2))
    findings = follow(windows)[-1]
    assert "label_drift" in {gap.metric for gap in findings.gaps}
    assert findings.one("label_drift") is findings.one("alert", kind="label_drift") is None


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        ([1, 2, 3, 4], [1, np.nan, np.nan, 4], "missing values went from 0% to 50%"),
        ([np.nan], [np.nan, 1], "from 100% to 50%"),
        ([5], [5, 4], "low values went from 0% to 50%"),
        ([0], [0, np.inf], "high values went from 0% to 50%"),
        ([-np.inf, 0, np.inf, np.inf], [np.inf], "from 50% to 0%"),
    ],
)
def test_missing_constant_and_infinite_features_are_compared(before, after, words):
    name = '<b>"odd"\n'
    tables = [np.c_[np.ones(1000), np.resize(values, 1000)] for values in (before, before, after)]
    audits = follow((Batch(x, np.zeros(1000, int)), None, ["flat", name]) for x in tables)
    assert episodes(audits) == {("data_drift", 2)}
    assert audits[2].one("data_drift", feature=name).value == pytest.approx(0.5)
    assert audits[2].one("data_drift", feature="flat").value == 0
    assert words in audits[2].alerts[0].message
    assert "\n" not in audits[2].alerts[0].message


def test_a_wide_table_shows_only_the_features_that_moved_most(rng):
    audits = follow(window(rng, 500, mean=mean, width=300) for mean in (0, 0, 1))
    assert episodes(audits) == {("data_drift", 2)}
    assert len(audits[2].select("data_drift")) == 20
    assert audits[2].one("data_drift", feature="0").value > 0.3


def test_records_of_one_group_count_once(rng):
    rows = np.tile(np.arange(40), 50)
    windows = [window(rng, 40) for _ in range(20)]
    assert episodes(follow((records[rows], guess[rows]) for records, guess in windows))
    audits = follow((Batch(r.x[rows], r.y[rows], group=rows), guess[rows]) for r, guess in windows)
    assert not episodes(audits)
    assert len(audits[-1].select("alert")) == 3


@pytest.mark.parametrize("shape", [(8, 8, 1), (1, 1, 1), (2, 5, 2), (70, 40, 3), (9, 9, 4)])
def test_darker_images_of_any_shape_are_data_drift(rng, shape):
    images = [rng.integers(top, size=(300, *shape), dtype=np.uint8) for top in (256, 256, 128)]
    audits = follow((Batch(x, np.zeros(300, int)), None) for x in images)
    assert episodes(audits) == {("data_drift", 2)}
    assert [r.labels for r in audits[2].select("data_drift")] == [{"feature": "embedding"}]


@pytest.mark.parametrize("images", [False, True])
def test_a_watch_rebuilt_from_json_at_every_step_goes_on_identically(rng, images):
    settings = DriftSettings()
    steady, restarted = DriftWatch(settings), DriftWatch(settings)
    sizes = [10, 0, 150, 450, *[2000] * 11, 90, 90, 90, 450, 10, 450, 2000, 10, 2000, 300, 2000]
    fired = set()
    for number, size in enumerate(sizes):
        records, predicted = (changed if 16 <= number < 23 else window)(rng, size)
        if images:
            pixels = np.clip(128 + 30 * records.x, 0, 255).astype(np.uint8)
            records = Batch(pixels.reshape(size, 1, 3, 1), records.y)
        else:
            records.x[::7, 1] = np.nan
        stored = json.dumps(restarted.state(), allow_nan=False, sort_keys=True)
        restarted = DriftWatch(settings, json.loads(stored))
        for watch in (steady, restarted):
            watch.observe(records, predicted)
        if number % 3:
            findings = audit(steady, number)
            assert audit(restarted, number) == findings
            fired |= {alert.kind for alert in findings.alerts}
        assert restarted.state() == steady.state()
    assert fired == set(KINDS)


def test_the_state_stops_growing(rng):
    watch, sizes = DriftWatch(DriftSettings()), []
    for _ in range(60):
        watch.observe(*window(rng))
        sizes.append(len(json.dumps(watch.state())))
    assert max(sizes[30:]) < 1.1 * max(sizes[:12])


def test_a_newer_state_is_refused():
    with pytest.raises(InputError, match="format version 99"):
        DriftWatch(DriftSettings(), DriftWatch(DriftSettings()).state() | {"format": 99})


def test_a_bad_window_is_refused_and_changes_nothing(rng):
    watch = DriftWatch(DriftSettings())
    records, predicted = window(rng, 300)
    watch.observe(records, predicted)
    before = watch.state()
    for arguments, words in [
        (window(rng, 300, width=4), "earlier ones had"),
        ((records, predicted[:, None]), "one class number"),
        ((Batch(records.x, records.y - 2), None), "label -2"),
        ((records, None, ["a", "b"]), "name of its own"),
        ((records, None, ["a", "b", "a"]), "name of its own"),
    ]:
        with pytest.raises(InputError, match=words):
            watch.observe(*arguments)
    assert watch.state() == before


def test_importing_loads_neither_river_nor_torch():
    code = "import sys, privdrift.monitor.drift.watch; print({'river', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
