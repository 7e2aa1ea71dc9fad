from dataclasses import replace

import numpy as np
import pytest

from privdrift.monitor.pool.pool import Pool
from privdrift.monitor.pool.slices import sample_of
from privdrift.monitor.pool.test_sample import draw_test_records
from privdrift.monitor.readings import OLDER
from privdrift.monitor.settings import MonitorSettings
from privdrift.streams import Batch
from privdrift.streams.holdout import Holdout, HoldoutSettings
from privdrift.streams.tasks.classification import Classification

HOLDOUT = Holdout(b"key", HoldoutSettings(share=0.25))


def records(start, stop, cohort="A", y=None, **columns):
    ids = np.arange(start, stop)
    named = None if cohort is None else np.full(len(ids), cohort)
    return Batch(ids[:, None], ids % 2 if y is None else y, id=ids, cohort=named, **columns)


def filled(*windows, size=100, classes=2, pinned=(), **more):
    pool = Pool(size, Classification(range(classes)), **more)
    for window in windows:
        pool = pool.admit(window, HOLDOUT.roles(window), pinned)
    return pool


def ids(pool, rows):
    return set(pool.rows.records.id[rows])


def lowest(batch, count):
    roles = HOLDOUT.roles(batch)
    return set(batch.id[roles.audited][np.argsort(roles.priority[roles.audited])[:count]])


@pytest.mark.parametrize("cohort", ["A", "B", None])
def test_a_window_without_labels_changes_neither_the_cohorts_nor_the_recent_records(cohort):
    trained = [records(n, n + 500, cohort and "A") for n in (0, 500)]
    before = filled(*trained)
    after = filled(*trained, records(1000, 1500, cohort, y=np.full(500, -1)))
    assert (after.window, after.cohorts) == (3, before.cohorts)
    assert ids(after, after.recent) == ids(before, before.recent) != set()


def test_a_cohort_keeps_its_lowest_priorities_however_it_was_cut_into_windows():
    pool = filled(*(records(start, start + 500) for start in range(0, 5000, 500)))
    assert ids(pool, pool.core["A"]) == lowest(records(0, 5000), 100)
    assert ids(pool, pool.recent) == lowest(records(4500, 5000), 100)
    assert len(pool.rows) <= 300


def test_the_choice_of_units_ignores_the_coin():
    window = records(0, 2000)
    roles = HOLDOUT.roles(window)
    flipped = replace(roles, member=roles.holdout)
    one, other = (
        Pool(100, Classification("ab")).admit(window, each).rows for each in (roles, flipped)
    )
    assert one.serial.tolist() == other.serial.tolist()
    assert (one.member != other.member).all()


def test_active_cohorts_are_the_newest_eight_the_pinned_and_a_sample_of_all_others():
    windows = [records(300 * n, 300 * n + 300, None) for n in range(12)]
    pool = filled(*windows, pinned=("window-2",))
    assert pool.cohorts == ("(older)", *(f"window-{n}" for n in (2, *range(5, 13))))
    assert ids(pool, pool.core["(older)"]) == lowest(Batch.concat([windows[0], *windows[2:4]]), 100)
    assert set(pool.rows.cohort) == set(pool.cohorts)


def test_older_cohorts_that_are_too_many_for_tests_of_their_own_keep_no_reserve():
    pool = filled(*(records(n * 200, n * 200 + 200, f"day-{n}") for n in range(60)))
    by_class = np.union1d(pool.core[OLDER], pool.reserves["class",])
    assert np.isin(np.flatnonzero(pool.rows.cohort == OLDER), by_class).all()


@pytest.mark.parametrize(("older", "each"), [(5, 1), (10, 2)])
def test_every_older_cohort_is_tested_while_its_reserve_has_twenty_records(older, each):
    days = (records(n * 400, n * 400 + 400, f"day-{n}") for n in range(older + 8))
    pool = filled(*(replace(day, group=day.id.astype(int) // each) for day in days))
    slices = sample_of(pool, pool.task, MonitorSettings())[0].slices
    assert sum(one.metric == "mia_auc" for one in slices) == older


def test_small_windows_share_a_default_cohort_until_it_can_show_something():
    windows = [records(start, start + 10, None) for start in range(0, 1000, 10)]
    pool = filled(*windows, size=4000)
    audited = np.cumsum([HOLDOUT.roles(window).audited.sum() for window in windows])
    full = int(np.argmax(audited >= 200))
    assert pool.cohorts[:2] == ("window-1", f"window-{full + 2}")
    assert len(pool.core["window-1"]) == audited[full]


def test_a_rare_class_has_a_slice_but_no_extra_weight_in_its_cohort():
    y = (np.arange(40_000) % 200 == 0).astype(int)
    window = records(0, 40_000, y=y)
    pool = filled(window, size=400)
    sample, _ = sample_of(pool, Classification(("common", "rare")), MonitorSettings())
    rare = next(part for part in sample.slices if part.labels == {"class": "rare"})
    assert len(rare.rows) == (HOLDOUT.roles(window).audited & (y == 1)).sum() > 80
    assert ids(pool, sample.cohorts["A"]) == lowest(window, 400)


def test_copies_under_other_ids_are_counted_across_windows_and_repeats_are_not():
    first = records(0, 100)
    copies = replace(records(0, 40), id=np.arange(1000, 1040))
    pool = filled(first, Batch.concat([copies, records(40, 60)]))
    assert (pool.rows.copied == (pool.rows.records.x[:, 0] < 40)).all()


def test_the_prior_is_asked_once_and_only_about_records_that_stay():
    asked = []

    def prior(batch):
        asked.extend(batch.id)
        return batch.x[:, 0].astype(float)

    window = records(500, 2500)
    pool = filled(records(0, 500)).admit(window, HOLDOUT.roles(window), prior=prior)
    new = pool.rows.window == 2
    assert sorted(asked) == sorted(ids(pool, new))
    assert (pool.rows.prior[new] == pool.rows.records.x[new, 0]).all()
    assert np.isnan(pool.rows.prior[~new]).all()


def test_slices_are_bounded_and_say_so():
    window = records(0, 900, domain=np.arange(900) % 2, attributes={"zip": np.arange(900) % 30})
    settings = MonitorSettings(attributes=("zip", "age"), slices=5)
    sample, warnings = sample_of(filled(window, size=900), Classification(("a", "b")), settings)
    values = [part.shown for part in sample.slices if part.metric == "mia_attribute_auc"]
    assert values == [True] * 5 + [False] * 25
    assert [part.metric for part in sample.slices].count("mia_domain_auc") == 2
    assert "no attribute 'age'" in warnings[0]
    assert "5 commonest of 30 values of zip" in warnings[1]


@pytest.mark.parametrize(("size", "each"), [(90, 30), (3000, 50)])
def test_the_uniform_test_set_has_equal_parts_in_any_order(size, each):
    parts = [records(0, 400, "A"), records(400, 450, "B"), records(450, 700, "C")]
    parts = [replace(part, split=np.full(len(part), "test")) for part in parts]
    validation = records(700, 800, "A", split=np.full(100, "validation"))
    whole = draw_test_records([*parts, validation], size)
    pieces = draw_test_records(
        [p[s] for p in parts[::-1] for s in (slice(20), slice(20, None))], size
    )
    assert np.unique(whole.cohort, return_counts=True)[1].tolist() == [each] * 3
    assert set(whole.id) == set(pieces.id)


@pytest.mark.parametrize(("limit", "kept", "doubts"), [(50, 50, 0), (49, 50, 1), (8, 9, 1)])
def test_a_unit_keeps_all_its_records_up_to_a_limit_past_which_it_is_doubted(limit, kept, doubts):
    pool = filled(records(0, 3000, group=np.arange(3000) // 50), unit_records=limit)
    assert set(np.unique(pool.rows.unit[pool.core["A"]], return_counts=True)[1]) == {kept}
    assert np.unique(pool.rows.unit, return_counts=True)[1].max() <= 2 * kept  # by class
    assert len(sample_of(pool, Classification(("a", "b")), MonitorSettings())[0].doubts) == doubts


def test_a_rare_domain_or_attribute_value_keeps_all_its_audited_records():
    rare = np.arange(40_000) % 200
    window = records(0, 40_000, domain=rare == 0, attributes={"site": rare == 1})
    pool = filled(window, size=400, attributes=("site",))
    sample, _ = sample_of(pool, Classification(("a", "b")), MonitorSettings(attributes=("site",)))
    sizes = [len(part.rows) for part in sample.slices if "True" in part.labels.values()]
    assert sizes == [(HOLDOUT.roles(window).audited & (rare == n)).sum() for n in (0, 1)]


@pytest.mark.parametrize("returning", [True, False])
def test_units_that_span_cohorts_are_also_audited_whole(returning):
    people = np.arange(200)
    pool = filled(
        records(0, 200, group=people), records(200, 400, "B", group=people + 200 * (not returning))
    )
    sample, _ = sample_of(pool, Classification(("a", "b")), MonitorSettings())
    assert ("mia_unit_auc" in {part.metric for part in sample.slices}) == returning
