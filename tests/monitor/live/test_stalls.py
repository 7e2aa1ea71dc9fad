from types import SimpleNamespace

import pytest

from privdrift.cli.processes.pipeline_looks import looks_of
from privdrift.cli.run_folder.opening import run_of
from privdrift.monitor.live import disk, learner_backlog
from privdrift.monitor.live.stalls import Sight, Stalls, Symptom
from privdrift.streams.transport.evaluation import read_header
from privdrift.streams.transport.planner import lead_plan
from privdrift.streams.transport.stream import SNAPSHOTS
from support.runs import run_jobs

RIVER = "learner.model=river.naive_bayes", "references.offline=0", "learner.device=auto"


def test_a_symptom_counts_once_it_has_lasted_and_movement_begins_it_anew(caplog):
    stalls = Stalls()

    def judged(now, *marks):
        return stalls.judge({"ingest": [Symptom(m, 60, f"At {m}.") for m in marks]}, now)["ingest"]

    steps = [(0,), (10, 5), (69, 5), (75, 6), (134, 6), (135, 6), (140, 6), (141,)]
    assert [judged(*step) for step in steps] == [*[""] * 5, "At 6.", "At 6.", ""]
    assert [each.message for each in caplog.records if each.levelname == "WARNING"] == ["At 6."]


def test_a_restarted_monitor_does_not_call_a_stall_over():
    stalls, symptoms = Stalls(), {"learner": [Symptom(3, 60, "Dead.")], "broker": []}
    assert stalls.judge(symptoms, 0) == stalls.judge(symptoms, 59) == {"broker": ""}
    assert stalls.judge(symptoms, 60) == {"broker": "", "learner": "Dead."}


def looked(stream, *looks):
    sight = Sight()
    for look in looks:
        look(stream, sight)
    return sight


@pytest.mark.parametrize("partitions", [1, 3])
def test_the_learners_backlog_falls_as_it_trains(tmp_path, monkeypatch, partitions):
    settings = *RIVER, "window.size=100", f"log.partitions={partitions}"
    config, folder = run_jobs(tmp_path, *settings, jobs=["replay"])
    run, clock = run_of(config, folder), SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(learner_backlog, "time", clock)
    backlog = learner_backlog.LearnerBacklog(100, epochs=2, patience=120)
    with run.connect() as stream:
        size, plan = read_header(stream).size, lead_plan(stream, run.window, 1)

        def state():
            sight = looked(stream, backlog.look)
            return sight.samples[0][2], [symptom.seconds for symptom in sight.symptoms["learner"]]

        assert state() == (size, [600])
        next(plan), next(plan)
        stream.post(SNAPSHOTS, 0, {"number": 1, "window": 1, "epoch": 1})
        assert state() == (size - 50, [120])
        clock.monotonic = lambda: 200
        stream.post(SNAPSHOTS, 0, {"number": 3, "window": 2, "epoch": 1})
        assert state() == (size - 150, [300])  # three times its pace
        last = [*plan][-1][0].number
        stream.post(SNAPSHOTS, 0, {"number": 2 * last, "window": last, "epoch": 2})
        assert state() == (0, [])


def warnings(monkeypatch, free):
    """For each minute of three hours, on a disk of 1 TB."""
    watched, said = disk.Disk("runs/mine"), []
    for minute in range(180):
        monkeypatch.setattr(disk.shutil, "disk_usage", lambda _, m=minute: (1e12, 0, free(m)))
        watched.look(sight := Sight(), 60 * minute)
        said.append("".join(symptom.sentence for symptom in sight.symptoms["disk"]))
    return said


def test_a_filling_disk_is_told_of_a_day_ahead_but_not_one_large_copy(monkeypatch):
    filling = warnings(monkeypatch, lambda minute: 25e9 - minute * 1e9 / 60)
    assert not filling[30]
    assert "23.0 GB free, and at this pace is full in 23.0 h" in filling[120]
    assert not any(warnings(monkeypatch, lambda minute: 500e9 if minute < 50 else 10e9))
    assert all(warnings(monkeypatch, lambda _: 1e9))


@pytest.mark.parametrize("kept", [(), ("retention.snapshots=5", "retention.windows=1")])
def test_the_folders_growth_is_told_once_and_comes_true(tmp_path, caplog, kept):
    caplog.set_level("INFO", "privdrift")
    config, folder = run_jobs(
        tmp_path, *RIVER, *kept, "window.size=100", jobs=["replay", "learner"]
    )
    run = run_of(config, folder)
    with run.connect() as stream:
        looked(stream, *2 * looks_of(config, run))
    (said,) = (line for line in caplog.messages if line.startswith("A snapshot takes"))
    if kept:
        assert "Retention keeps 5 and" in said and "also keeps every audit. " in said
    else:
        used = sum(file.stat().st_size for file in (tmp_path / "snapshots").glob("*/*/*"))
        foretold = float(said.partition("which is ")[2].partition(" MB or more in all")[0])
        assert 1e6 * foretold == pytest.approx(used, rel=0.2)
        assert "also keeps every audit and every record." in said
