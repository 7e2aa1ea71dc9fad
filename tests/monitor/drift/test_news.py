"""What is worth an alert on streams with clusters, cycles, clocks and many categories."""

import json
from pathlib import Path

import numpy as np
import pytest

from privdrift.monitor.drift.concept import ConceptDrift
from privdrift.monitor.drift.settings import DriftSettings
from privdrift.monitor.drift.watch import DriftWatch
from privdrift.monitor.readings import Findings
from privdrift.streams.batch import Batch
from privdrift.streams.categories import category_codes


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def follow(days, size=1000, window=None, restart=False):
    """Each audit. A day maps names to columns, of which `y` and `wrong` are not features."""
    days = [{name: np.broadcast_to(v, size) for name, v in day.items()} for day in days]
    table = {name: np.concatenate([day[name] for day in days]) for name in days[0]}
    y, wrong = table.pop("y", np.zeros(size * len(days))).astype(int), table.pop("wrong", None)
    table = table or {"flat": y * 0}
    coded = [n for n, column in enumerate(table.values()) if column.dtype.kind == "U"]
    x = np.stack([category_codes(c) if n in coded else c for n, c in enumerate(table.values())], 1)
    watch, audits, window = DriftWatch(DriftSettings()), [], window or size
    for number, start in enumerate(range(0, len(y), window)):
        if restart:
            stored = json.dumps(watch.state(), allow_nan=False, sort_keys=True)
            watch = DriftWatch(DriftSettings(), json.loads(stored))
        rows = slice(start, start + window)
        predicted = None if wrong is None else y[rows] ^ wrong[rows]
        watch.observe(Batch(x[rows], y[rows]), predicted, list(table), coded)
        watch.report(findings := Findings(str(number), time=""))
        audits.append(findings)
    return audits


def starts(audits):
    return sorted({int(alert.since) for findings in audits for alert in findings.alerts})


def names(prefix, numbers):
    return np.char.add(prefix, np.asarray(numbers).astype(str))


STATES = {
    "flag": lambda rng, on: {"a": int(on)},
    "amount": lambda rng, on: {"a": rng.normal(1.5 * on, 1, 1000)},
    "category": lambda rng, on: {"a": "yes" if on else "no"},
    "classes": lambda rng, on: {"y": rng.random(1000) < 0.3 + 0.4 * on},
    "errors": lambda rng, on: {"wrong": rng.random(1000) < 0.1 + 0.3 * on},
}


@pytest.mark.parametrize("window", [250, 1000, 1300])
@pytest.mark.parametrize("kind", STATES)
def test_a_weekend_is_news_in_the_first_week_only(rng, kind, window):
    audits = follow((STATES[kind](rng, day % 7 >= 5) for day in range(29)), window=window)
    found = starts(audits)
    assert 5000 // window <= found[0] <= 6000 // window
    assert found[-1] <= 8000 // window


@pytest.mark.parametrize("kind", ["amount", "classes", "errors"])
def test_a_new_state_is_news_after_weekends_were_learned(rng, kind):
    levels = [*(day % 7 >= 5 for day in range(23)), 2, 2]
    assert starts(follow(STATES[kind](rng, level) for level in levels))[-1] == 23


@pytest.mark.parametrize("kind", ["amount", "errors"])
def test_a_brief_fault_that_returns_much_later_is_news_again(rng, kind):
    found = starts(follow(STATES[kind](rng, day in (8, 55)) for day in range(57)))
    assert found == [8, 55]


def test_a_known_spell_of_errors_that_does_not_end_is_news(rng):
    days = (STATES["errors"](rng, day in (5, 6) or day >= 12) for day in range(20))
    assert starts(follow(days)) == [5, 16]


@pytest.mark.slow
@pytest.mark.parametrize("cluster", [50, 1000])
def test_clusters_are_quiet_once_learned_and_hide_no_large_change(rng, cluster):
    def day(shift):
        a, y, wrong = np.repeat(rng.normal(size=(3, 1000 // cluster)), cluster, axis=1)
        noise = rng.normal(size=(3, 1000)) * (cluster / 200)
        return {
            "a": a + noise[0] + 15 * shift,
            "y": y > noise[1],
            "wrong": wrong + 5 * shift > noise[2] + cluster / 150 + 1,
        }

    audits = follow(day(2 * (number == 60)) for number in range(61))
    assert np.mean([bool(findings.alerts) for findings in audits[10:60]]) <= 0.05
    assert {alert.kind for alert in audits[60].alerts} == {"data_drift", "concept_drift"}


def test_a_model_that_was_getting_better_is_seen_to_get_worse(rng):
    errors = [*np.linspace(0.7, 0.2, 10), 0.35]
    assert starts(follow({"wrong": rng.random(1000) < error} for error in errors)) == [10]


def test_concept_drift_takes_any_errors_from_0_to_1(rng):
    signal, firing = ConceptDrift(DriftSettings(), None), []
    for mean in (0.2, 0.2, 0.2, 0.2, 0.28):
        signal.observe(rng.beta(10 * mean, 10 * (1 - mean), 500))
        firing.append(signal.episode.report(Findings("1"), "concept_drift", "detector"))
    assert firing == [False] * 4 + [True]


CLOCKS = {
    "date": lambda rng, day: f"day {day}",
    "dates across midnight": lambda rng, day: names("day ", day + (np.arange(1000) > 700)),
    "minutes": lambda rng, day: names(f"day {day} minute ", rng.integers(300, size=1000)),
    "day number": lambda rng, day: day,
    "countdown": lambda rng, day: -day,
    "row number": lambda rng, day: 1000 * day + np.arange(1000),
    "late stamps": lambda rng, day: 1.7e9 + 86_400 * (day + rng.normal(0, 0.25, 1000)),
}


@pytest.mark.parametrize("clock", CLOCKS)
def test_a_clock_is_not_drift_and_hides_none(rng, clock):
    days = ({"t": CLOCKS[clock](rng, d), "dose": rng.normal(d >= 8, 1, 1000)} for d in range(10))
    audits = follow(days)
    assert starts(audits) == [8]
    assert [("'dose'" in a.message, "'t'" in a.message) for a in audits[9].alerts] == [(1, 0)]
    assert [r.labels["feature"] for r in audits[9].select("data_drift")] == ["dose"]
    assert [gap.labels for gap in audits[9].gaps if "by nature" in gap.reason] == [{"feature": "t"}]


@pytest.mark.parametrize(
    ("start", "step", "within"),
    [(1.74e9, 60, 60), (1.74e9, 10, 10), (1.74e12, 3e4, 3e4), (20250302, 1, 0), (5e10, -1e3, 1e3)],
)
def test_a_clock_that_is_finer_than_its_float_is_not_drift(rng, start, step, within):
    days = ({"t": start + step * day + within * rng.random(1000)} for day in range(28))
    assert starts(follow(days)) == []


@pytest.mark.parametrize("gone", [0.3, 0.7])
@pytest.mark.parametrize("clock", ["day number", "row number", "late stamps"])
def test_a_clock_that_goes_missing_in_part_is_news(rng, clock, gone):
    lost = (rng.random(1000) < gone * (day >= 6) for day in range(10))
    audits = follow({"t": np.where(m, np.nan, CLOCKS[clock](rng, d))} for d, m in enumerate(lost))
    assert starts(audits) == [6]
    assert "'t' most: its share of missing values" in audits[6].alerts[0].message


@pytest.mark.parametrize("clock", ["date", "day number"])
def test_a_date_that_outlasts_a_block_is_news_on_its_first_change_only(rng, clock):
    assert starts(follow(({"t": CLOCKS[clock](rng, d)} for d in range(9)), window=250)) == [4]


def test_a_jump_in_the_second_window_is_told_from_a_clock_by_the_third(rng):
    assert starts(follow({"a": rng.normal(mean, 1, 1000)} for mean in (0, 9, 9, 9))) == [2]


def test_a_feature_that_keeps_moving_hides_neither_a_step_nor_a_creep(rng):
    days = (
        {
            "busy": rng.normal(min(day, 3), 1, 1000),
            "step": rng.normal(day >= 3, 1, 1000),
            "creep": rng.normal(0.04 * day, 1, 1000),
        }
        for day in range(14)
    )
    audits = follow(days)
    alerts = {alert.message.split("'")[1]: alert.since for alert in audits[3].alerts}
    assert alerts == {"busy": "1", "step": "3"}
    assert any("'creep'" in alert.message for findings in audits for alert in findings.alerts)


@pytest.mark.parametrize(("count", "size"), [(50, 200), (500, 500), (500, 2000), (3000, 2000)])
def test_each_wholesale_change_of_many_categories_is_drift(rng, count, size):
    prefixes = "N" * 5 + "S" * 12 + "E" * 2
    days = ({"area": names(prefix, rng.integers(count, size=size))} for prefix in prefixes)
    first, second = starts(follow(days, size))
    assert first in (5, 6)
    assert second in (17, 18)


def test_half_of_many_categories_vanishing_is_drift(rng):
    days = ({"area": names("N", rng.integers(count, size=2000))} for count in (500, 500, 500, 250))
    assert starts(follow(days, 2000)) == [3]


def test_categories_that_go_missing_are_named_as_missing(rng):
    watch, findings = DriftWatch(DriftSettings()), Findings("1")
    for gone in (0, 0, 500):
        x = rng.integers(20, size=(1000, 1)).astype(float)
        x[rng.permutation(1000)[:gone]] = np.nan
        watch.observe(Batch(x, np.zeros(1000, int)), None, ["town"], [0])
    watch.report(findings)
    assert "missing values went from 0% to 50%" in findings.alerts[0].message


def test_restarts_change_no_reading_of_a_stream_with_cycles_and_clocks(rng):
    days = [
        {name: STATES[name](rng, day % 7 >= 5)["a"] for name in ("flag", "amount", "category")}
        | STATES["classes"](rng, day % 7 >= 5)
        | STATES["errors"](rng, day % 7 >= 5)
        | {name: clock(rng, day) for name, clock in CLOCKS.items()}
        for day in range(16)
    ]
    unbroken = follow(days, window=700)
    assert starts(unbroken)
    assert follow(days, window=700, restart=True) == unbroken


@pytest.mark.slow
def test_the_state_stops_growing_however_many_regimes_pass(rng):
    watch, sizes = DriftWatch(DriftSettings()), []
    for number in range(300):
        if number % 4 == 0:
            means, error = rng.normal(0, 3, 20), rng.random()
        x, y = rng.normal(means, size=(200, 20)), rng.integers(2, size=200)
        watch.observe(Batch(x, y), y ^ (rng.random(200) < error))
        sizes.append(len(json.dumps(watch.state()["table"])))
    assert max(sizes[150:]) < 1.1 * max(sizes[:150])


def test_a_state_of_the_first_format_keeps_its_alert_and_its_references(rng):
    """Release 0.1 stored it after three windows like these, in the last of which `a` had moved."""
    stored = json.loads(Path(__file__).with_name("format_1.json").read_text())
    watch, audits = DriftWatch(DriftSettings(), stored), []
    for number in (3, 4):
        x = np.c_[rng.normal((2, 2), 1, (400, 2)), rng.integers(5, size=400)]
        y = rng.integers(2, size=400)
        watch.observe(Batch(x, y), y ^ (rng.random(400) < 0.2), ["a", "b", "town"], [2])
        watch.report(findings := Findings(str(number)))
        audits.append({(alert.message.split("'")[1], alert.since) for alert in findings.alerts})
    assert audits == [{("a", "2"), ("b", "3")}] * 2
    assert findings.one("data_drift", feature="town").value < 0.1
