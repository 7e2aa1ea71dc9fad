import numpy as np
import pytest

from privdrift.cli.run_folder.opening import run_of
from privdrift.learners import loop
from privdrift.learners.snapshots.model_sets import LEARNER
from privdrift.learners.snapshots.store import SnapshotStore
from privdrift.streams import RunError
from privdrift.streams.transport.stream import SNAPSHOTS
from support import plugins
from support.runs import run_jobs
from support.streams import numbered

TRAINING = ("replay", "learner")


def checksums(out):
    store = LEARNER.store(out)
    return [store.manifest(number).checksums for number in store.numbers()]


def test_no_holdout_reaches_a_training_step_and_references_ignore_the_coin(tmp_path):
    plugins.trained_on.clear()
    config, folder = run_jobs(
        tmp_path,
        *("learner.objective=support.plugins:spying", "learner.buffer=100", "window.size=250"),
        *("log.partitions=3", "references.online=2"),
        jobs=(*TRAINING, "references"),
    )
    roles = run_of(config, folder).holdout.roles(numbered(0, 1800))
    train, member, holdout = (
        set(np.flatnonzero(rows).tolist()) for rows in (~roles.audited, roles.member, roles.holdout)
    )
    main, offline, first, second = map(set, plugins.trained_on.values())
    assert len(holdout) > 400
    assert main == train | member
    assert offline == train
    assert first & second == train
    assert first | second == train | member | holdout
    assert len(first & holdout) / len(holdout) == pytest.approx(0.5, abs=0.08)
    assert len(first & member) / len(member) == pytest.approx(0.5, abs=0.08)


@pytest.mark.slow
@pytest.mark.parametrize("step", ["before storing", "before announcing", "after announcing"])
def test_a_crash_at_any_step_of_any_commit_changes_nothing(tmp_path, monkeypatch, step):
    run_jobs(tmp_path / "calm", jobs=TRAINING)
    crashed = set()

    def once(manifest):
        if manifest.number not in crashed:
            crashed.add(manifest.number)
            raise RunError("crash")

    write, announce = SnapshotStore.write, loop._announce
    if step == "before storing":
        monkeypatch.setattr(SnapshotStore, "write", lambda s, m, f: once(m) or write(s, m, f))
    elif step == "before announcing":
        monkeypatch.setattr(loop, "_announce", lambda s, t, m: once(m) or announce(s, t, m))
    else:
        monkeypatch.setattr(loop, "_announce", lambda s, t, m: announce(s, t, m) or once(m))
    for _ in range(6):
        with pytest.raises(RunError, match="crash"):
            run_jobs(tmp_path / "shaken", jobs=TRAINING)
    run_jobs(tmp_path / "shaken", jobs=TRAINING)
    config, folder = run_jobs(tmp_path / "shaken", jobs=TRAINING)

    assert len(checksums(tmp_path / "calm")) == 6
    assert checksums(tmp_path / "shaken") == checksums(tmp_path / "calm")
    with run_of(config, folder).connect() as stream:
        assert stream.log.end(stream.topic(SNAPSHOTS))[0] == 7
        assert stream.last_note(SNAPSHOTS, 0)["end"]


def test_a_loss_that_turns_nan_stops_the_learner_and_keeps_the_last_good_snapshot(tmp_path):
    for _ in range(2):
        with pytest.raises(RunError, match="diverged in epoch 1 of window 2"):
            run_jobs(tmp_path, "learner.objective=support.plugins:diverging", jobs=TRAINING)
    store = LEARNER.store(tmp_path)
    assert store.numbers() == [1, 2]
    assert store.read(store.manifest(2), "model.safetensors")
