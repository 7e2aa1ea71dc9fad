from threading import Thread

import pytest

from privdrift.cli.run_folder.opening import run_of
from privdrift.learners import loop
from privdrift.learners.snapshots.model_sets import LEARNER, REFERENCES
from privdrift.streams import RunError
from privdrift.streams.transport.stream import SNAPSHOTS, WINDOWS
from support.runs import audits, run_jobs

# By Opacus, 7 steps cost ε = 3.05 and 8 cost 3.22. The seventh is in window 2's first epoch of 3.
SHORT = ("dp.noise=1.5", "dp.epsilon=3.1", "dp.rate=0.25", "dp.steps=2", "dp.disjoint=false")
SHORT += ("learner.epochs=3", "data.limit=200", "window.size=100")


def manifests(model_set, out):
    store = model_set.store(out)
    return [store.manifest(number) for number in store.numbers()]


def ends(config, folder):
    with run_of(config, folder).connect() as stream:
        notes = [stream.last_note(*at) for at in ((SNAPSHOTS, 0), (SNAPSHOTS, 1), (WINDOWS, 0))]
    return [note.get("end", False) for note in notes]


def test_a_spent_budget_ends_the_run_and_its_last_snapshot_is_audited(tmp_path):
    assert ends(*run_jobs(tmp_path, *SHORT)) == [True] * 3
    made = manifests(LEARNER, tmp_path)
    told = [manifest.facts["model"] for manifest in made]
    assert [(facts["steps"], facts["budget_spent"]) for facts in told] == [
        *((2, False), (4, False), (6, False), (7, True))
    ]
    assert told[-1]["epsilon_spent"] == pytest.approx(3.05, abs=0.005)
    assert (made[-1].window, made[-1].end_of_window, made[-1].losses) == (2, True, {"model": None})
    assert [m.facts["offline-1"] for m in manifests(REFERENCES, tmp_path)] == told
    last = audits(tmp_path)[-1]
    assert (last.snapshot, last.one("references").value) == ("4", 1)


def test_a_restart_trains_no_further_and_frees_references_that_ran_ahead(tmp_path, monkeypatch):
    def crash(stream, model_set, manifest):
        if manifest.number == 4:
            raise RunError("crash")
        announce(stream, model_set, manifest)

    announce = loop._announce
    with monkeypatch.context() as patch, pytest.raises(RunError, match="crash"):
        patch.setattr(loop, "_announce", crash)
        run_jobs(tmp_path, *SHORT, jobs=("replay", "learner"))
    references = Thread(target=run_jobs, args=(tmp_path, *SHORT), kwargs={"jobs": ["references"]})
    references.daemon = True
    references.start()
    while references.is_alive() and len(REFERENCES.store(tmp_path).numbers()) < 6:
        references.join(0.05)
    run = run_jobs(tmp_path, *SHORT, jobs=["learner"])
    references.join(120)
    assert ends(*run) == [True] * 3
    assert len(manifests(LEARNER, tmp_path)) == 4
    assert manifests(REFERENCES, tmp_path)[-1].facts["offline-1"]["steps"] == 7


def test_a_file_trains_with_its_columns_and_classes_stated(tmp_path):
    rows = [f"{n % 61 + 0.5},{'Ayr' if n % 3 else 'Ely'},{n % 2 == 0}" for n in range(200)]
    (tmp_path / "t.csv").write_text("\n".join(["age,town,paid", *rows]))
    run_jobs(
        tmp_path / "run",
        *("data.name=file", f"data.path={tmp_path / 't.csv'}", "data.label=paid", "dp.epsilon=3"),
        *("dp.classes=True,False", "dp.bounds={age=[0,100]}", 'dp.categories={town=["Ayr"]}'),
        *("dp.rate=0.5", "dp.canaries=10"),
    )
    assert len(audits(tmp_path / "run")) == 2
    assert 2.99 < manifests(LEARNER, tmp_path / "run")[-1].facts["model"]["epsilon_spent"] <= 3
