"""`explain` on run folders and on a Monitor's, with what is stored for it."""

import json
import shutil
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from privdrift.monitor import Monitor
from privdrift.monitor.explain import from_pool
from privdrift.monitor.history.history import History
from privdrift.streams import InputError, RunError
from support.reaudits import ORACLE, command, of_the_first_release, reaudit, said
from support.runs import audits, run_jobs
from support.topics import Topic, loan

pytestmark = pytest.mark.slow


def patients(count=4000, start=0):
    """At the small site the outcome is a coin, which can only be memorised."""
    random = np.random.default_rng(start)
    site = random.choice(["large", "small"], count, p=[0.8, 0.2])
    dose = random.normal(size=count).round(4)
    ill = np.where(site == "small", random.random(count) < 0.5, dose > 0)
    columns = {"key": [f"p{n}" for n in range(start, start + count)], "site": site, "dose": dose}
    others = {
        "ward": random.choice(["east", "west"], count),
        "tenth": random.choice([0.1, 0.3], count),
    }
    return pd.DataFrame(columns | others | {"outcome": np.where(ill, "ill", "well")})


def tree(records):
    def inputs(rows):
        return np.c_[rows["site"] == "small", rows["dose"]]

    fitted = DecisionTreeClassifier(random_state=0).fit(inputs(records), records["outcome"])
    return lambda rows: fitted.predict_proba(inputs(rows))


def monitor_of(out, **options):
    options |= {"outputs": "probabilities", "classes": ["ill", "well"], "seed": 1}
    return Monitor(out, label="outcome", id="key", holdout={"share": 0.3}, **options)


def audit(monitor, records):
    model = tree(records[monitor.may_train(records)])
    monitor.observe(records)
    return monitor.audit(model)


def explained(out, *words):
    return json.loads(command("explain", out, "--json", *words).stdout)


def slices(found):
    return {each["description"]: each["leak"] for each in found["slices"]}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("table")
    patients().to_csv(folder / "patients.csv", index=False)
    data = f"data.path={folder / 'patients.csv'}", "data.label=outcome", "data.id=key"
    model = "learner.model=river.logistic", "learner.epochs=1", "window.size=2000"
    run_jobs(folder / "run", "data.name=file", *data, *model)
    return folder / "run"


@pytest.fixture
def out(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "run")


def test_a_monitors_folder_is_explained_after_its_job_has_ended(tmp_path):
    records = patients()
    with monitor_of(tmp_path, fit=tree) as monitor:
        verdict = audit(monitor, records).verdict.status
        own = monitor.explain(by=["ward"], ids=True)
    found = explained(tmp_path, "--by", "ward", "--ids")
    assert found == {"snapshot": "1", "verdict": verdict} | json.loads(own.to_json())
    assert "site = small" in own.subgroups[0].description
    assert slices(found).keys() == {"ward = east", "ward = west"}
    named = records.set_index("key").loc[list(own.subgroups[0].ids)]
    assert set(named["site"]) == {"small"}
    assert not any(key in command("explain", tmp_path).stdout for key in named.index)


def test_the_remedy_suits_the_kind_of_the_audited_model(tmp_path):
    random = np.random.default_rng(0)
    x, y = random.normal(size=(3000, 2)), random.integers(2, size=3000)
    with Monitor(tmp_path, fit=DecisionTreeClassifier(), seed=1) as monitor:
        keep = monitor.may_train((x, y))
        monitor.observe((x, y))
        assert not monitor.audit(DecisionTreeClassifier().fit(x[keep], y[keep])).verdict.weak
    assert "min_samples_leaf" in said(command("explain", tmp_path, "--by", "x[1]"))


def test_a_monitor_explains_only_its_newest_audit_even_once_the_table_is_replaced(tmp_path):
    with monitor_of(tmp_path, refit=True) as monitor:
        with pytest.raises(InputError, match="nothing to explain"):
            monitor.explain()
        audit(monitor, patients())
        audit(monitor, patients(5000, 10_000))
        before = monitor.explain(by=["site"])
        monitor.observe(patients(3000, 20_000))
        assert monitor.explain(by=["site"]).slices == before.slices
        with pytest.raises(InputError, match="no column 'key'"):
            monitor.explain(by=["key"])
    with pytest.raises(InputError, match="only the scores of its newest audit"):
        command("explain", tmp_path, 1)


def test_a_table_is_sliced_by_any_column_under_the_names_of_its_file(trained):
    found = explained(trained, "--by", "Site", "--by", "tenth", "--by", "outcome", "--by", "cohort")
    assert slices(found).keys() == {
        *("site = large", "site = small", "tenth = 0.1", "tenth = 0.3", "label = ill"),
        *("label = well", "cohort = window-1", "cohort = window-2"),
    }


def test_any_snapshot_is_explained_by_the_scores_that_its_audit_had(trained):
    for findings in audits(trained):
        leak = slices(explained(trained, findings.snapshot, "--by", "cohort"))["cohort = window-1"]
        first = findings.one("mia_auc", attack=leak["attack"], cohort="window-1")
        assert leak["auc"] == pytest.approx(first.value, abs=1e-6)


def test_the_newest_audit_needs_no_model_no_log_and_no_data_file(trained, out):
    shutil.rmtree(out / "snapshots")
    with pytest.raises(RunError, match="snapshot 1 is out of reach: the model was deleted"):
        command("explain", out, 1)
    (out / "log.sqlite").unlink()
    data = trained.with_name("patients.csv")
    moved = data.rename(out / "moved.csv")
    try:
        found = explained(out, "--by", "site")
    finally:
        moved.rename(data)
    assert [name[:8] for name in slices(found)] == ["site = #"] * 2
    assert any("stores categories as codes" in note for note in found["notes"])


def test_a_withdrawn_pass_is_explained_by_the_attack_that_withdrew_it(out):
    reaudit(out, "all", "--attacks", ORACLE)
    assert [explained(out, number)["leak"]["attack"] for number in (1, 2)] == [ORACLE] * 2


@pytest.mark.parametrize(("kind", "column"), [("images", "label"), ("half-replayed", "town")])
def test_a_run_of_the_first_release_is_explained_from_its_snapshots(kind, column, tmp_path):
    found = slices(explained(of_the_first_release(kind, tmp_path), "--by", column))
    assert {"label = red", "town = Ely"} & found.keys()


def test_erasure_takes_a_units_scores_too(out):
    def stored():
        with closing(History(out)) as history:
            scores, pool = history.scored_pool(4000)
        assert scores.serial.tolist() == pool.rows.serial.tolist()
        return dict(zip(pool.rows.unit, scores.attacks["loss"], strict=True))

    before = stored()
    erased = list(before)[:50]
    command("erase", out, *erased)
    assert stored() == {unit: score for unit, score in before.items() if unit not in erased}
    unique = {before[unit] for unit in erased} - set(stored().values())
    needles = [np.float64(score).tobytes() for score in unique]
    content = b"".join(file.read_bytes() for file in out.glob("history.sqlite*"))
    assert needles and not any(needle in content for needle in needles)
    leak = explained(out)["leak"]
    assert leak["members"] + leak["holdouts"] <= len(before) - 50
    command("erase", out, *before)
    assert "Nothing can be explained" in said(command("explain", out))


def test_the_report_has_the_explanation_and_does_without_one_that_fails(tmp_path, monkeypatch):
    with monitor_of(tmp_path) as monitor:
        audit(monitor, patients())
    command("report", tmp_path)
    assert "site = small" in (tmp_path / "report.html").read_text()
    monkeypatch.setattr(from_pool, "explain", lambda *_, **__: 1 / 0)
    assert command("report", tmp_path).exit_code == 0
    page = (tmp_path / "report.html").read_text()
    assert "site = small" not in page and "Why this verdict" in page


def test_a_topics_categories_are_named(kafka, tmp_path):
    topic = Topic(kafka, tmp_path)
    topic.write([loan(n) for n in range(1000)])
    topic.open("own_topic", "learner.model=river.logistic", "data.attributes=[]")
    for job in ("replay", "learner", "references", "monitor"):
        topic.do(job)
    found = slices(explained(topic.out, "--by", "customer.town"))
    assert found.keys() == {f"customer.town = {town}" for town in ("Ayr", "Ely", "Rye")}


def test_a_leak_between_two_releases_is_pointed_to(tmp_path):
    random = np.random.default_rng(0)
    x, y = random.normal(size=(2000, 2)), random.integers(2, size=2000)
    with Monitor(tmp_path, holdout={"share": 0.4}, seed=1) as monitor:
        keep, model, noted = monitor.may_train((x, y)), None, []
        for end in (1000, 2000):
            monitor.observe((x[end - 1000 : end], y[end - 1000 : end]), before=model)
            model = DecisionTreeClassifier().fit(x[:end][keep[:end]], y[:end][keep[:end]])
            monitor.audit(model)
            noted.append("kept the earlier model" in str(monitor.explain()))
    assert noted == [False, True]
