"""An erasure meets a run in any state, may itself be cut short, and must last."""

import codecs
import json
import shutil

import pytest

from privdrift.cli.run_folder.closing import close_run
from privdrift.learners.snapshots.model_sets import LEARNER, MODEL
from privdrift.learners.training.replay_buffer import BUFFER, ReplayBuffer
from support.buckets import everything, root, storage
from support.crashes import Crash, crashing
from support.erasure import NAMES, erase, holding, pool_of, visits
from support.runs import run_jobs
from support.streams import WIDTH, ids_of, numbered

TRAINING = ("replay", "learner")
LIGHT = ("data.limit=100", "references.offline=0")


def test_learned_partners_outlast_an_erasure_between_two_epochs(tmp_path):
    def stop(*_):
        raise Crash

    settings = "data.name=support.domains:steady", "learner.objective=matchdg"
    settings += "objective.match_epochs=1", "learner.batch_size=512", "references.offline=0"
    run_jobs(tmp_path, *settings, jobs=["replay"])
    with pytest.raises(Crash):
        run_jobs(tmp_path, *settings, jobs=["learner"], progress=stop)
    erase(tmp_path, *range(20))
    run_jobs(tmp_path, *settings, jobs=["learner"])
    store = LEARNER.store(tmp_path)
    assert store.verify(store.numbers()[-1]).end_of_window


def test_an_erasure_that_dies_at_every_rename_leaves_every_snapshot_sound(tmp_path, monkeypatch):
    run_jobs(tmp_path, *LIGHT, "learner.buffer=300", jobs=TRAINING)
    store = LEARNER.store(tmp_path)

    def buffered(number):
        return set(ids_of(ReplayBuffer.load(store.read(store.verify(number), name)).records.x))

    name, numbers = f"{MODEL}.{BUFFER}", range(2, 7)
    expected = [buffered(number) - set(range(30)) for number in numbers]
    crashes = crashing(monkeypatch, lambda: erase(tmp_path, *range(30)), "file")
    assert len(crashes) == 4 * len(numbers)
    assert [buffered(number) for number in numbers] == expected


def test_erased_dead_letters_are_not_copied_from_kafka_again(tmp_path, kafka):
    settings = visits(tmp_path, f"log.brokers={kafka}")
    run = run_jobs(out := tmp_path / "run", *settings, jobs=["replay"])
    close_run(*run)
    erase(out, NAMES[2])
    close_run(*run)
    assert not holding(out, b"bad2v")
    letters = [json.loads(line) for line in (out / "dead-letters.jsonl").read_text().splitlines()]
    assert [n for n, letter in enumerate(letters) if letter["content"]] == [0, 1, *range(3, 40)]


def test_an_old_folder_does_not_reach_into_the_run_that_has_its_prefix_now(tmp_path, s3):
    settings = *storage(s3), *LIGHT, "learner.buffer=300", "learner.epochs=1"
    run_jobs(old := tmp_path / "old", *settings, jobs=["replay"])
    for name in root(s3).names():
        (root(s3) / name).delete()
    assert "holds no run.json" in erase(old, 50)
    run_jobs(tmp_path / "new", *settings, jobs=TRAINING)
    before = everything(s3)
    assert "holds another run" in erase(old, *range(20))
    assert everything(s3) == before
    assert not holding(old, numbered(7, 8).x.tobytes())


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    return run_jobs(tmp_path_factory.mktemp("exported"), *LIGHT, "monitor.exposed=1000")[1].path


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace(",", ";").replace(".", ",").replace('"', "").encode(),
        lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        lambda text: text.replace(",", "\t").encode("utf-16"),
        lambda text: text.replace(",", " , ").replace('"', "").encode(),
    ],
    ids=["semicolons", "windows", "unicode-text", "padded"],
)
def test_exposed_records_go_however_their_file_was_saved_again(exported, tmp_path, saved):
    file = shutil.copytree(exported, tmp_path / "run") / "exposed.csv"
    head, first, *others = (text := file.read_text()).splitlines()
    file.write_bytes(saved(text))
    erase(file.parent, first.split('"')[1])
    assert file.read_text().splitlines() == [head, *others]


def test_exposed_records_that_have_left_the_pool_go_too(exported, tmp_path, caplog):
    """As when `monitor.exposed` was turned off, or the monitor died before its commit."""
    file = shutil.copytree(exported, tmp_path / "run") / "exposed.csv"
    pooled, text = pool_of(file.parent, WIDTH).unit, file.read_text()
    unit = next(n for n in range(300) if str(n) not in pooled)
    file.write_text(f'{text}1000,"{unit}","A",0.5\n')
    erase(file.parent, unit)
    assert file.read_text() == text
    assert "the pool lacks their ids" in caplog.text
    for _ in range(2):
        erase(file.parent, *pooled)
        assert file.read_text().splitlines() == text.splitlines()[:1]
