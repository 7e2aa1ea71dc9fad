import json
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pyarrow.parquet
import pytest

from privdrift.cli.run_folder.closing import close_run
from privdrift.cli.run_folder.opening import run_of
from privdrift.learners.snapshots.bundle import dump_bundle, load_bundle
from privdrift.learners.snapshots.model_sets import LEARNER
from privdrift.learners.training.replay_buffer import BUFFER, ReplayBuffer
from privdrift.learners.training.training_set import TrainingSet
from privdrift.monitor import Monitor
from privdrift.monitor.history.history import History
from privdrift.streams import InputError, Rejected, RunError, Schema
from privdrift.streams.erasure.owners import WantedUnits, owner_keys
from privdrift.streams.formats import Format
from privdrift.streams.ingest.journal import Journal, State
from privdrift.streams.ingest.trainer_windows import SOURCE
from privdrift.streams.run.folder import RunFolder
from privdrift.streams.storage import sqlite
from privdrift.streams.transport import wire
from privdrift.streams.transport.dead_letters import read_dead_letters
from privdrift.streams.transport.evaluation import read_evaluation
from support import own_loop
from support.buckets import everything, storage
from support.erasure import NAMES, amount, erase, holding, pool_of, visits
from support.runs import audits, numbers, run_jobs
from support.streams import WIDTH, ids_of, numbered


@pytest.mark.slow
def test_no_byte_of_an_erased_group_is_left_and_all_else_is(tmp_path):
    out, exports = tmp_path / "run", ("monitor.outputs=true", "monitor.exposed=1000")
    close_run(*run_jobs(out, *visits(tmp_path, "learner.buffer=1000", *exports)))
    pool, readings, store = pool_of(out, 2), numbers(out), LEARNER.store(out)
    weights = [store.manifest(n).checksums["model.safetensors"] for n in store.numbers()]
    members = [n for n in range(40) if NAMES[n] in pool.unit[pool.member]]
    gone = [next(n for n in members if n % 2 == odd) for odd in (0, 1)]
    gone.append(next(n for n in range(40) if NAMES[n] not in pool.unit))

    def traces(n):
        needles = [f"v{n}v{visit}v".encode() for visit in range(3)] + [f"bad{n}v".encode()]
        needles += [f"={n}-Zo".encode() if n % 2 else NAMES[n].encode()]
        needles += [amount(n, visit).tobytes() for visit in range(3)]
        exported = (pyarrow.parquet.read_table(file) for file in out.glob("outputs/*"))
        found = {"outputs"} if any(NAMES[n] in t["id"].to_pylist() for t in exported) else set()
        return found.union(*(holding(out, needle) for needle in needles))

    everywhere = {"log.sqlite", "history.sqlite", "dead-letters.jsonl", "exposed.csv", "outputs"}
    assert traces(gone[1]) >= everywhere | {f"model.{BUFFER}"}
    others = {n: traces(n) for n in range(40) if n not in gone}
    exposed = (out / "exposed.csv").read_text().splitlines()

    said = erase(out, *(NAMES[n] for n in gone), "nobody")

    assert [traces(n) for n in gone] == [set()] * 3
    assert {n: traces(n) for n in others} == others
    assert "the audit pool: 6" in said
    assert "the embedded log: 12" in said
    assert said.count("No record of") == said.count("No record of 'nobody'") == 1
    assert (out / "exposed.csv").read_text().splitlines() == [
        line for line in exposed if not any(f'"v{n}v' in line for n in gone)
    ]
    assert len(pool_of(out, 2)) == len(pool) - 6
    assert numbers(out) == readings
    assert [store.verify(n).checksums["model.safetensors"] for n in store.numbers()] == weights
    assert "Erased" not in erase(out, *(NAMES[n] for n in gone))


def test_a_run_goes_on_without_erased_records_and_takes_no_blank_for_drift(tmp_path):
    settings = "learner.buffer=2000", "data.limit=1000"
    config, folder = run_jobs(tmp_path / "run", *settings, jobs=["replay"])
    gone = {*range(1000, 1700), *range(2000, 3000), *range(9000, 9100)}
    erase(folder.path, *gone)
    run_jobs(folder.path, *settings)

    store, everyone = LEARNER.store(folder.path), numbered(0, 3000)
    roles, left = run_of(config, folder).holdout.roles(everyone), ~np.isin(range(3000), list(gone))
    buffer = ReplayBuffer.load(store.read(store.manifest(6), f"model.{BUFFER}"))
    assert sorted(ids_of(buffer.records.x)) == np.flatnonzero(left & ~roles.holdout).tolist()
    pooled = ids_of(pool_of(folder.path, WIDTH).records.x)
    assert pooled.tolist() == np.flatnonzero(left & roles.audited).tolist()
    assert len(audits(folder.path)) == 6
    # Feature 0 is the id, which does drift. Blanks would move every other by a third or more.
    drifts = [r for findings in audits(folder.path) for r in findings.select("data_drift")]
    assert 0 < max(r.value for r in drifts if r.labels["feature"] != "0") < 0.15
    assert all(r.value for f in audits(folder.path) for r in f.select("probe_success"))
    with run_of(config, folder).connect() as stream:
        tests = np.concatenate([ids_of(batch.x) for batch in read_evaluation(stream)])
    assert tests.tolist() == list(range(9100, 9300))


def test_a_stopped_run_resumes_after_its_whole_pool_is_erased(tmp_path):
    def stop(done, *_):
        if done >= 300:
            raise KeyboardInterrupt

    out = run_jobs(tmp_path / "run", jobs=["replay", "learner", "references"])[1].path
    with pytest.raises(KeyboardInterrupt):
        run_jobs(out, jobs=["monitor"], progress=stop)
    erase(out, *range(600))
    run_jobs(out)
    _, second, *_, last = audits(out)
    assert second.verdict.status == "inconclusive"
    assert not second.select("mia_auc")
    assert {r.labels["cohort"] for r in last.select("mia_auc")} == {"B", "C", "all", "recent"}


def test_records_that_wait_for_a_drift_test_go(tmp_path):
    def waiting():
        with closing(History(out)) as history:
            return history.resume(1, Schema(("a",), (WIDTH,)))[0]["drift"]["table"]["pending"]

    out = run_jobs(tmp_path / "run", "data.limit=50")[1].path
    assert waiting()
    erase(out, 7)
    assert waiting() is None


def test_copies_in_free_pages_and_in_unsound_snapshots_go_too(tmp_path):
    out = run_jobs(tmp_path / "run", "learner.buffer=2000", "references.offline=0")[1].path
    store = LEARNER.store(out)
    buffer = ReplayBuffer.load(store.read(store.manifest(3), f"model.{BUFFER}"))
    unit = int(ids_of(buffer.records.x).min())
    needle = numbered(unit, unit + 1).x.tobytes()
    with closing(sqlite3.connect(out / "log.sqlite", isolation_level=None)) as db:
        db.executescript("PRAGMA secure_delete = OFF; CREATE TABLE old (value)")
        db.execute("INSERT INTO old VALUES (?)", (needle * 9000,))
        db.execute("DROP TABLE old")
    store.manifest_file(3).parent.rename(store.path / ".discarded-3")
    store.manifest_file(4).write_text("{")
    with (store.manifest_file(5).parent / f"model.{BUFFER}").open("ab") as file:
        file.write(b"damage")
    (out / "outputs").mkdir()
    (out / "outputs/.1.parquet.abc").write_bytes(needle)
    erase(out, unit)
    assert holding(out, needle) == set()
    assert store.is_sound(6)


def test_clients_buffers_in_a_bucket_are_erased(tmp_path, s3):
    settings = *storage(s3), "learner.buffer=2000", "federation.clients=2", "references.offline=0"
    out = run_jobs(tmp_path / "run", *settings)[1].path
    needles = [numbered(n, n + 1).x.tobytes() for n in range(40)]

    def stored():
        content = b"".join(everything(s3).values())
        return {n for n, needle in enumerate(needles) if needle in content}

    before = stored()
    erase(out, *range(20))
    assert stored() == before - set(range(20)) != before
    assert LEARNER.store(out).is_sound(6)


def test_a_nodes_buffer_and_the_ingests_unsent_records_are_erased(tmp_path):
    _, folder = run_jobs(tmp_path / "run", jobs=["replay"])
    records, node = numbered(5000, 5003), folder.path / "clients/0.model.safetensors"
    buffer = ReplayBuffer(TrainingSet.of(records, ()), np.zeros(3), owner_keys(records.id))
    node.parent.mkdir()
    node.write_bytes(
        dump_bundle({BUFFER: buffer.stored(), "other": b"1"}, {"order": "a"}, Format())
    )
    sent = replace(records, attributes={SOURCE: np.array(["0:0", "0:1", "0:2"])})
    letters = [Rejected("offset 9", "not JSON", f'{{"id": {n}, ') for n in (5001, 50011)]
    with closing(Journal(folder.path)) as journal:
        journal.commit(
            State(sequence=1), [wire.encode(wire.WireMessage("records", 0, sent))], letters
        )

    erase(folder.path, 5001)

    assert holding(folder.path, records.x[1].tobytes()) == set()
    parts, fields = load_bundle(node.read_bytes(), Format(), "the node")
    assert ids_of(ReplayBuffer.load(parts[BUFFER]).records.x).tolist() == [5000, 5002]
    assert (parts["other"], fields) == (b"1", {"order": "a"})
    with closing(Journal(folder.path)) as journal:
        ((_, value),), unsent = journal.unsent()
    batch = wire.decode(value, "the journal").batch
    assert batch.id.tolist() == ["5000", "", "5002"]
    assert batch.attributes[SOURCE].tolist() == ["0:0", "0:1", "0:2"]
    assert [letter.content for letter in unsent] == ["", letters[1].content]


def test_dead_letters_keep_their_numbers(tmp_path):
    config, folder = run_jobs(tmp_path / "run", *visits(tmp_path), jobs=["replay"])
    erase(folder.path, NAMES[1])
    with run_of(config, folder).connect() as stream:
        letters = list(read_dead_letters(stream))
    assert [n for n, letter in enumerate(letters) if letter["content"]] == [0, *range(2, 40)]


@pytest.mark.parametrize(
    ("column", "place", "content", "named"),
    [
        ("id", "row 1", '{"id": 7, "age": 8}', True),
        ("id", "row 1", '{"id": "7.0"}', True),
        ("id", "row 1", '{"id": 7.0}', True),
        ("id", "row 7", '{"id": 8, "age": 7}', False),
        ("id", "row 1", '{"id": "007"}', False),
        ("user.id", "row 1", '{"user": {"id": 7}}', True),
        ("user.id", "row 1", '{"user.id": 8, "age": 7}', False),
        ("id", "row 1", '{"id": 7, "age', True),
        ("id", "row 1", '{"id": 77, "age', False),
        ("id", "row 1", "[7]", True),
        (None, "images/cat/7", "", True),
        (None, "row 7", "", False),
        ("subfolder", "images/cat/7/left.png", "", True),
        ("file", "images/cat/7.png", "", True),
        ("file", "images/cat/77.png", "", False),
        ("id", "data/7/visits.csv, row 2", "", False),
        ("Person ID", "row 1", '{"person_id": 8, "age": 7}', False),
        ("Person ID", "row 1", '{"person_id": 7}', True),
    ],
)
def test_a_bad_record_is_a_units_by_its_column_or_else_by_any_mention(
    column, place, content, named
):
    assert WantedUnits(["7"], column).in_letter(place, content) == named


def test_a_bad_record_is_found_however_its_accents_were_composed():
    assert WantedUnits(["Zo\u00eb"], "id").in_letter("row 1", '{"id": "Zoe\u0308"}')


@pytest.mark.parametrize("refit", [False, True])
def test_an_own_loop_audits_on_without_the_erased(tmp_path, refit):
    out, first, second = tmp_path / "run", own_loop.table(0, 3000), own_loop.table(3000, 4000)
    options = {"label": "y", "id": "key", "seed": 1, "refit": refit, "fit": own_loop.tree}
    with Monitor(out, **options) as monitor:
        model = own_loop.tree(own_loop.allowed(monitor, first))
        audited = first.key[~monitor.may_train(first, reference=True)].tolist()
        monitor.observe(first)
        before = own_loop.audited(monitor.audit(model))
        with pytest.raises(InputError, match="in use by another process"):
            erase(out, 1)
    gone = [*audited[:50], next(n for n in range(3000) if n not in audited)]
    needles = [kind(first.a[n]).tobytes() for n in gone for kind in (np.float64, np.float32)]
    assert all(holding(out, needle) for needle in needles[::2])
    erase(out, *gone)
    assert not any(holding(out, needle) for needle in needles)
    with Monitor(out, **options) as monitor:
        assert own_loop.audited(monitor.audit(model)) == before - 50
        later = first.drop(gone) if refit else second
        monitor.observe(later)
        added = (~monitor.may_train(second, reference=True)).sum() * (not refit)
        assert own_loop.audited(monitor.audit(model)) == before - 50 + added


def test_a_running_job_an_empty_name_and_a_reader_are_refused(tmp_path, monkeypatch):
    out = run_jobs(tmp_path / "run", jobs=["replay"])[1].path
    needle = numbered(7, 8).x.tobytes()
    with RunFolder.open(out).claim("references"), pytest.raises(InputError, match="references"):
        erase(out, 7)
    with pytest.raises(InputError, match="UNIT is empty"):
        erase(out, 7, " ")
    with pytest.raises(InputError, match="not a run folder"):
        erase(tmp_path, 7)
    assert holding(out, needle)

    monkeypatch.setattr(sqlite, "_SCRUB_LOCK_SECONDS", 0)
    with closing(sqlite3.connect(out / "log.sqlite")) as db:
        reading = db.execute("SELECT * FROM messages")
        with pytest.raises(RunError, match="cannot finish erasing"):
            erase(out, 7)
        reading.close()
    erase(out, 7)
    assert not holding(out, needle)


def test_a_damaged_export_is_named_and_the_pool_kept_for_the_next_try(tmp_path):
    out = run_jobs(tmp_path / "run", "monitor.outputs=true", "data.limit=100")[1].path
    unit = pool_of(out, WIDTH).unit[0]
    (out / "outputs/2.parquet").write_text(json.dumps(unit))
    with pytest.raises(RunError, match=r"cannot search .*2\.parquet"):
        erase(out, unit)
    assert unit in pool_of(out, WIDTH).unit
