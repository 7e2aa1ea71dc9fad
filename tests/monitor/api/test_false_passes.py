"""Ways in which a leaking model could pass. A model here is a function that knows who trained."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from privdrift.monitor import Monitor

PASS = "within budget"


def table(start, stop, **columns):
    """Each record's `key` is its id, and its `ease` the margin that any model gives it."""
    keys = np.arange(start, stop)
    ease = np.random.default_rng([start, stop]).normal(1, 1, len(keys))
    return pd.DataFrame({"id": keys, "key": keys, "ease": ease, "y": keys % 2, **columns})


def model(known=(), boost=3.0):
    def logits(x):
        margin = x.ease + boost * x.key.isin(known)
        return np.eye(2)[x.key % 2] * margin.to_numpy()[:, None]

    return logits


def opened(folder, share=0.25, monitor=None, **options):
    sections = {"holdout": {"share": share}, "monitor": {"perturbations": 0} | (monitor or {})}
    return Monitor(folder, label="y", id="id", outputs="logits", seed=1, **sections, **options)


def hand_over(monitor, records, **options):
    monitor.observe(records, **options)
    return records.key[monitor.may_train(records)]


def firing(findings):
    return {alert.cohort for alert in findings.alerts if alert.kind == "mia_budget"}


def test_a_named_site_that_leaks_is_over_budget(tmp_path):
    records = table(0, 8000, site=np.where(np.arange(8000) % 25, "large", "small"))
    with opened(tmp_path, features=["key", "ease"], monitor={"attributes": ["site"]}) as monitor:
        trained = hand_over(monitor, records)
        findings = monitor.audit(model(trained[records.site == "small"]))
    assert firing(findings) == {"slice:attribute:site=small"}
    assert "records with 'site=small'" in findings.verdict.reason


@pytest.mark.parametrize("refit", [False, True])
def test_a_cohort_stays_while_it_leaks_and_then_joins_the_sample_of_the_rest(tmp_path, refit):
    nights = [table(1600 * n, 1600 * (n + 1), night=f"night-{n}") for n in range(12)]
    rest = "(others)" if refit else "(older)"

    def cohorts(findings):
        return {reading.labels["cohort"] for reading in findings.select("audit_records")}

    for count in range(1, 12):
        with opened(tmp_path, cohort="night", refit=refit, monitor={"pool": 800}) as monitor:
            hand_over(monitor, pd.concat(nights[:count]) if refit else nights[count - 1])
            leaked = nights[1].key[monitor.may_train(nights[1])] if count > 1 else ()
            findings = monitor.audit(model(leaked))
    assert "night-1" in firing(findings)
    assert {"night-1", rest} <= cohorts(findings) and "night-2" not in cohorts(findings)
    with opened(tmp_path, cohort="night", refit=refit, monitor={"pool": 800}) as monitor:
        assert not firing(monitor.audit(model()))
        hand_over(monitor, pd.concat(nights) if refit else nights[-1])
        assert "night-1" not in cohorts(monitor.audit(model()))
        old = pd.concat(nights[1:4])
        assert rest in firing(monitor.audit(model(old.key[monitor.may_train(old)])))


@pytest.mark.parametrize("refit", [False, True])
@pytest.mark.parametrize("counted", [True, False])
def test_a_step_that_only_two_releases_show_is_pooled_over_nights(tmp_path, refit, counted):
    parts = [table(0, 4000), *(table(4000 + 60 * n, 4060 + 60 * n) for n in range(8))]
    trained, before = pd.Series([], dtype=int), None
    for count, part in enumerate(parts, 1):
        with opened(tmp_path, refit=refit, alerts={"two_releases": counted}) as monitor:
            records = pd.concat(parts[:count]) if refit else part
            trained = pd.concat([trained, hand_over(monitor, records, before=before)])
            findings = monitor.audit(before := model(trained, boost=0.01))
    assert findings.one("mia_auc", attack="loss", cohort="all").high < 0.6
    assert firing(findings) == ({"slice:releases"} if counted else set())
    assert ("compares two releases" in findings.verdict.reason) == counted
    assert bool(findings.select("mia_release_auc")) == counted


@pytest.mark.parametrize("nights", [1, 8])
def test_a_faint_trace_in_each_of_a_persons_records_adds_up(tmp_path, nights):
    size = 24_000 // nights
    parts = [table(size * n, size * (n + 1), person=np.arange(size) % 750) for n in range(nights)]
    with opened(tmp_path, group="person") as monitor:
        trained = pd.Series([], dtype=int)
        for part in parts:
            trained = pd.concat([trained, hand_over(monitor, part)])
            findings = monitor.audit(model(trained, boost=0.16))
    assert ("window-1" if nights == 1 else "slice:units") in firing(findings)


def noise(rows=4000):
    random = np.random.default_rng(0)
    return random.normal(size=(rows, 2)), random.integers(2, size=rows)


@pytest.mark.parametrize(
    ("names", "cause"), [(["no", "yes"], "match no label"), (["0", "one"], "matches no label")]
)
def test_classes_that_match_no_label_block_the_pass(tmp_path, names, cause):
    x, y = noise()
    records = x, np.array(names)[y]
    with Monitor(tmp_path, classes=[0, 1], seed=1) as monitor:
        monitor.observe(records)
        trains = monitor.may_train(records)
        findings = monitor.audit(LogisticRegression().fit(x[trains], y[trains]))
    assert (findings.verdict.status, cause in findings.verdict.reason) == ("inconclusive", True)


@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        (lambda monitor, x, y: None, "has never been called"),
        (lambda monitor, x, y: monitor.may_train((x, y), reference=True), "has never been called"),
        (lambda monitor, x, y: monitor.may_train((x + 1e-3, y)), "never asked about 100%"),
        (lambda monitor, x, y: monitor.may_train((x[:2000], y[:2000])), "never asked about"),
    ],
)
def test_roles_that_were_not_asked_for_block_the_pass_until_they_are(tmp_path, ask, cause):
    x, y = noise()
    with Monitor(tmp_path, seed=1) as monitor:
        monitor.observe((x, y))
        ask(monitor, x, y)
        verdict = monitor.audit(DecisionTreeClassifier().fit(x, y)).verdict
        assert (verdict.status, cause in verdict.reason) == ("inconclusive", True)
        trains = monitor.may_train((x, y))
        assert monitor.audit(LogisticRegression().fit(x[trains], y[trains])).verdict.status == PASS


def test_a_model_far_better_on_the_holdouts_than_its_reference_is_blocked(tmp_path):
    x, y = noise()
    with Monitor(tmp_path, seed=1) as monitor:
        monitor.observe((x, y))
        monitor.may_train((x, y))
        shared = monitor.may_train((x, y), reference=True)
        every, other = (DecisionTreeClassifier().fit(x[k], y[k]) for k in (slice(None), shared))
        verdict = monitor.audit(every, reference=other).verdict
    assert (verdict.status, "far fewer errors on holdouts" in verdict.reason) == (
        "inconclusive",
        True,
    )


@pytest.mark.parametrize("honest", [True, False])
def test_a_regularised_forest_that_trained_on_the_holdouts_is_blamed(tmp_path, honest):
    random = np.random.default_rng(0)
    x = random.normal(size=(5000, 4))
    y = (x[:, 0] + random.normal(size=5000) > 0).astype(int)
    with Monitor(tmp_path, seed=1, holdout={"share": 0.2}) as monitor:
        monitor.observe((x, y))
        trains, shared = (monitor.may_train((x, y), reference=r) for r in (False, True))
        forest, other = (
            RandomForestClassifier(20, min_samples_leaf=15, random_state=0).fit(x[k], y[k])
            for k in (trains | (not honest), shared)
        )
        verdict = monitor.audit(forest, reference=other).verdict
    assert ("far lower losses on holdouts" in verdict.reason) == (not honest)
    assert honest or verdict.status == "inconclusive"


@pytest.mark.slow
def test_distant_copies_find_more_of_a_vote_among_neighbours(tmp_path):
    random = np.random.default_rng(0)
    x = random.normal(size=(8000, 4))
    y, aucs = (x[:, 0] + random.normal(size=8000) > 0).astype(int), []
    for copies in (16, None):
        options = {"holdout": {"share": 0.25}, "monitor": {"perturbations": copies}}
        with Monitor(tmp_path / str(copies), seed=1, **options) as monitor:
            monitor.observe((x, y))
            trains = monitor.may_train((x, y))
            findings = monitor.audit(KNeighborsClassifier(3).fit(x[trains], y[trains]))
        aucs.append(findings.one("mia_auc", attack="learned", cohort="all").value)
    assert aucs[1] > aucs[0] + 0.01


def test_copies_find_a_forests_leak_without_a_reference_and_a_refusal_costs_only_them(tmp_path):
    random = np.random.default_rng(0)
    x = random.normal(size=(8000, 4))
    y, asked = (x[:, 0] + random.normal(size=8000) > 0).astype(int), []

    def once(rows):
        asked.append(1)
        if len(asked) > 1:
            raise ValueError("no such record")
        return forest.predict_proba(rows)

    with Monitor(tmp_path, seed=1, outputs="probabilities") as monitor:
        monitor.observe((x, y))
        trains = monitor.may_train((x, y))
        forest = RandomForestClassifier(20, min_samples_leaf=5, random_state=0).fit(
            x[trains], y[trains]
        )
        bare, whole = monitor.audit(once), monitor.audit(forest)
    assert any("no such record" in warning for warning in bare.warnings)
    without, helped = (
        f.one("mia_auc", attack="learned", cohort="all").value for f in (bare, whole)
    )
    assert helped > without + 0.03


def test_ids_that_were_renumbered_after_the_asking_block_the_pass(tmp_path):
    records = table(0, 4000)
    with opened(tmp_path) as monitor:
        trained = records.key[monitor.may_train(records)]
        monitor.observe(records.sample(frac=1, random_state=0).assign(id=records.id.to_numpy()))
        verdict = monitor.audit(model(trained)).verdict
    assert (verdict.status, "never asked about" in verdict.reason) == ("inconclusive", True)


def test_roles_may_be_asked_for_before_the_labels_come(tmp_path):
    records = table(0, 4000)
    with opened(tmp_path) as monitor:
        monitor.may_train(records.assign(y=records.y.where(records.id < 10)))
        monitor.observe(records)
        assert monitor.audit(model()).verdict.status == PASS


@pytest.mark.parametrize("refit", [False, True])
def test_a_cohort_that_was_never_audited_alone_is_tested_among_the_rest(tmp_path, refit):
    night = np.r_[np.arange(6000) // 150, 40 + np.arange(16_000) // 2000]
    records = table(0, 22_000, night=night)
    with opened(tmp_path, cohort="night", refit=refit, monitor={"pool": 1000}) as monitor:
        trained = hand_over(monitor, records)
        for _ in range(2):
            verdict = monitor.audit(model(trained[records.night == 3], boost=9)).verdict
            assert (verdict.status, "cohort '3'" in verdict.reason) == ("inconclusive", True)
        assert monitor.audit(model()).verdict.status == PASS


@pytest.mark.parametrize("shown", [100, 0])
def test_a_site_with_a_low_auc_whose_members_can_be_named_blocks_the_pass(tmp_path, shown):
    records = table(0, 16_000, site=np.where(np.arange(16_000) % 7, "large", "small"))
    settings = {"attributes": ["site"], "slices": shown, "pool": 8000}
    with opened(tmp_path, features=["key", "ease"], monitor=settings) as monitor:
        trained = hand_over(monitor, records)
        verdict = monitor.audit(model(trained[records.site == "small"][::7], boost=9)).verdict
    assert (verdict.status, "'site=small' at 1% FPR" in verdict.reason) == ("inconclusive", True)


def test_an_alert_that_a_reference_proved_does_not_end_for_lack_of_one(tmp_path):
    records = table(0, 4000)
    with opened(tmp_path) as monitor:
        leaky = model(hand_over(monitor, records), boost=0.05)
        assert monitor.audit(leaky).verdict.status == PASS
        assert firing(monitor.audit(leaky, reference=model()))
        assert firing(findings := monitor.audit(leaky))
        assert any("without a reference" in warning for warning in findings.warnings)
        assert monitor.audit(model(), reference=model()).verdict.status == PASS


def test_a_pass_says_when_the_newest_records_came_without_the_model_before(tmp_path):
    with opened(tmp_path) as monitor:
        for night, before in enumerate((model(), None)):
            hand_over(monitor, table(4000 * night, 4000 * (night + 1)), before=before)
            verdict = monitor.audit(model()).verdict
            assert (verdict.status, "not measured" in verdict.reason) == (PASS, before is None)


def test_the_older_cohorts_together_never_have_too_many_records_of_a_unit(tmp_path):
    with opened(tmp_path, group="person", monitor={"unit_records": 2}) as monitor:
        for night in range(12):
            hand_over(monitor, table(1600 * night, 1600 * (night + 1), person=np.arange(1600)))
            verdict = monitor.audit(model()).verdict
            assert "unit_records" not in verdict.reason
