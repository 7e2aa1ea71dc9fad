"""Runs that diverge, fill their disk, outlast the broker's retention, or are older copies."""

import errno
import resource
import shutil
from contextlib import closing, contextmanager, nullcontext

import pytest

from privdrift.cli.processes import jobs
from privdrift.learners import loop
from privdrift.learners.interfaces import Diverged
from privdrift.learners.snapshots.model_sets import LEARNER, REFERENCES
from privdrift.monitor.history.history import History
from privdrift.streams import InputError, RunError
from privdrift.streams.log.kafka.reader import Expired
from privdrift.streams.transport.evaluation import StreamHeader
from privdrift.streams.transport.stream import RECORDS
from support.crashes import crashing
from support.runs import SMALL, audits, numbers, privdrift, run_jobs, sets
from support.topics import Topic, loan

pytestmark = pytest.mark.slow

SHORT = ("data.limit=100", "learner.epochs=1")
"""Three snapshots."""


def test_the_last_good_snapshot_of_a_learner_that_diverges_is_audited(tmp_path):
    diverging = "learner.objective=support.plugins:diverging", "references.offline=0"
    done = privdrift("run", "--out", tmp_path, *sets(*SMALL, *diverging, "monitor.every=5"))
    assert done.returncode == 1
    assert "error: training diverged in epoch 1 of window 2" in done.stderr
    assert [findings.snapshot for findings in audits(tmp_path)] == ["2"]
    with closing(History(tmp_path)) as history:
        assert not history.ended()


def test_clients_and_references_that_diverge_keep_no_monitor_waiting(tmp_path):
    settings = "learner.objective=support.plugins:diverging", "federation.clients=2"
    for model_set in (("replay", "learner"), ["references"]):
        with pytest.raises(Diverged):
            run_jobs(tmp_path, *settings, jobs=model_set)
    run_jobs(tmp_path, *settings, jobs=["monitor"])
    assert [f.one("references").value for f in audits(tmp_path)] == [1, 1]


@contextmanager
def disk():
    """Gives a function after which the system lets this process write no byte to any file."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    try:
        yield lambda *_: resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.fixture(scope="module")
def calm(tmp_path_factory):
    out = tmp_path_factory.mktemp("calm")
    run_jobs(out, *SHORT)
    return out


@pytest.mark.parametrize("when", ["after each commit", "between storing and announcing"])
def test_a_full_disk_is_named_and_the_run_resumes(calm, tmp_path, monkeypatch, when):
    def attempt(job, fill):
        """The disk fills once the job has got further than it had."""

        def step(mark):
            if mark not in reached:
                reached.add(mark)
                fill()

        if when == "after each commit":
            return run_jobs(tmp_path, *SHORT, jobs=[job], progress=lambda n, *_: step((job, n)))
        monkeypatch.setattr(
            loop, "_announce", lambda s, t, m: step((job, m.number)) or announce(s, t, m)
        )
        run_jobs(tmp_path, *SHORT, jobs=[job])

    reached, announce, failed = set(), loop._announce, []
    for job in ("replay", "learner", "references", "monitor"):
        for _ in range(9):
            try:
                with disk() as fill:
                    attempt(job, fill)
                break
            except RunError as error:
                assert str(error).startswith("cannot") and str(tmp_path) in str(error)
                failed.append(job)
    hit = {job for job in failed if failed.count(job) >= 3}
    assert hit >= {"learner", "references"} and len(hit) == (4 if "each" in when else 2)
    assert numbers(tmp_path) == numbers(calm)
    for model_set in (LEARNER, REFERENCES):
        assert (
            model_set.store(tmp_path).verify(3).checksums
            == model_set.store(calm).verify(3).checksums
        )


@pytest.mark.parametrize(
    ("error", "said"),
    [
        (OSError(errno.ENOSPC, "No space left"), "cannot write in .*: No space left.* make room"),
        (KeyError("odd"), "failed with KeyError: 'odd'. The traceback could not be written"),
    ],
)
def test_a_full_disk_hides_no_other_cause(tmp_path, monkeypatch, error, said):
    def fail(*_):
        fill()
        raise error

    monkeypatch.setattr(jobs, "_replay", fail)
    with pytest.raises(RunError, match=said), disk() as fill:
        run_jobs(tmp_path, jobs=["replay"])


def expire(run):
    from kafka import TopicPartition

    with run.connect() as stream:
        topic = stream.topic(RECORDS)
        ends = stream.log.end(topic)
        places = {TopicPartition(topic, p): n for p, n in ends.items()}
        stream.log.brokers.admin.delete_records(places)


def test_a_learner_whose_records_have_expired_says_so_and_trains_on_no_others(kafka, tmp_path):
    settings = *SHORT, f"log.brokers={kafka}"
    expire(jobs.run_of(*run_jobs(tmp_path, *settings, jobs=["replay"])))
    with pytest.raises(Expired, match=r"offset 0 of .*\.records"):
        run_jobs(tmp_path, *settings, jobs=["learner"])
    assert not LEARNER.store(tmp_path).numbers()


def test_an_ingest_refuses_an_older_journal_but_not_a_quiet_topic(kafka, tmp_path):
    topic = Topic(kafka, tmp_path, 1)
    topic.write([loan(n) for n in range(300)])
    topic.open("own_trainer")
    topic.do("replay")
    journal = topic.out / "ingest.sqlite"
    older = shutil.copy(journal, tmp_path / "older")
    expire(topic.run)
    topic.write([loan(n) for n in range(300, 400)])
    topic.do("replay")
    assert topic.state().account.records == 400
    shutil.copy(older, journal)
    with pytest.raises(RunError, match=r"behind its log: .*ingest\.sqlite"):
        topic.do("replay")


def test_an_ingest_resumes_after_a_crash_though_all_that_it_had_sent_has_expired(
    kafka, tmp_path, monkeypatch
):
    topic = Topic(kafka, tmp_path, 1)
    topic.write([loan(n) for n in range(100)])
    topic.open("own_trainer")
    topic.do("replay")
    expire(topic.run)
    topic.write([loan(n) for n in range(100, 200)])
    assert crashing(monkeypatch, lambda: topic.do("replay"), "log", moments=["before"])
    with topic.run.connect() as stream:
        assert stream.log.end(stream.topic(RECORDS)) == {0: topic.state().sequence}
    assert topic.state().account.records == 200


@pytest.mark.parametrize("older", [True, False])
def test_a_file_that_reads_otherwise_stops_only_a_run_of_this_reader(
    tmp_path, monkeypatch, caplog, older
):
    file, fields = tmp_path / "table.csv", StreamHeader.fields
    settings = "data.name=file", f"data.path={file}", "data.label=y", "data.limit="
    rows = "".join(f"{n % 70},{n % 2}\n" for n in range(200))
    file.write_text(f"age,y\n{rows}old,1\n")
    with monkeypatch.context() as patch:
        if older:
            patch.setattr(StreamHeader, "fields", lambda self: fields(self) | {"reader": 1})
        run_jobs(tmp_path / "run", *settings, jobs=["replay"])
    file.write_text(f"age,y\n{rows}80+,1\n")
    with nullcontext() if older else pytest.raises(InputError, match="the data differs"):
        run_jobs(tmp_path / "run", *settings, jobs=["replay"])
    assert ("an earlier release replayed" in caplog.text) == older
