"""A changed history reads as it did, or is clearly refused. PRIVDRIFT_FUZZ_ROUNDS scales it."""

import os
import sys
from contextlib import closing
from dataclasses import fields
from random import Random
from types import SimpleNamespace

import numpy as np
import pytest

if sys.platform != "linux":
    pytest.skip("memory is bounded and measured in Linux's way", allow_module_level=True)

from fuzz import trial
from fuzz.mutations import mutated

from privdrift.monitor.audit_scores import AuditScores
from privdrift.monitor.history.history import History
from privdrift.monitor.pool.pool import Pool
from privdrift.monitor.readings import Alert, Findings, Verdict
from privdrift.streams import Batch, InputError, RunError, Schema
from privdrift.streams.holdout import Holdout, HoldoutSettings
from privdrift.streams.tasks.classification import Classification

ROUNDS = 10 * int(os.environ.get("PRIVDRIFT_FUZZ_ROUNDS", "20"))
SCHEMA = Schema(("no", "yes"), (2,))
PAGE = 4096


def commit(history, number, pool):
    findings = Findings(str(number), verdict=Verdict("over budget", "why", "loss", weak=True))
    findings.add("mia_auc", {"attack": "loss", "cohort": "A"}, 0.7)
    findings.alerts.append(Alert("mia_budget", "A", str(number), "It leaks."))
    serial, logits = pool.rows.serial, pool.rows.records.x
    scores = AuditScores(str(number), SCHEMA, None, serial, {"loss": serial / 3}, logits, None)
    history.commit(findings, {"audits": number}, pool, {"snapshot": number}, scores)


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    """It has rows in every table."""
    folder, pool = tmp_path_factory.mktemp("history"), Pool(100, Classification("ab"))
    holdout = Holdout(b"key", HoldoutSettings(share=0.4))
    with closing(History(folder)) as history:
        for number in range(1, 7):
            ids = 10 * number + np.arange(10)
            records = Batch(np.stack([ids, -ids], axis=1) / 7, ids % 2, id=ids)
            prior = None if number % 2 else lambda batch: -0.0 * batch.y
            pool = pool.admit(records, holdout.roles(records), prior=prior)
            commit(history, number, pool)
        history.commit_reaudit(Findings("5", details={"faced": ["x"], "proven": ["x"]}), None)
        history.request_baseline(2, "approved")
        history.forget(3, {2}, 6)
        history.mark_ended()
    return (folder / "history.sqlite").read_bytes()


def everything(path):
    with closing(History(path.parent)) as history:
        history._db.execute("PRAGMA synchronous = OFF")
        state, pool = history.resume(100, SCHEMA)
        stored, rows = history.audits(), pool.rows
        columns = [rows.records.x, rows.records.y, rows.records.id]
        columns += [getattr(rows, field.name) for field in fields(rows)[1:]]
        scores, _ = history.scored_pool(100)
        found = SimpleNamespace(
            reaudits=history.reaudits("5"),
            scores=(scores.attacks["loss"].tolist(), scores.logits.tolist()),
            audits=(list(stored), stored.past, history.audit(), history.ended()),
            state=(state, history.kept_snapshots().state()),
            baselines=(history.baseline_log(), history.baseline_requests(0)),
            pool=(pool.cohorts, pool.window, pool.seen, str([c.tolist() for c in columns])),
            prints={number: pairs.tobytes() for number, pairs in pool.fingerprints.windows.items()},
        )
        commit(history, 7, pool)
        history.forget(3, history.possible_baselines() - {4}, 7)
    return found


def changed(content, random):
    """Most of a page is empty, and a change of length would be refused at once."""
    if random.random() < 0.1:
        return mutated(content, random) or b"?"  # an empty file is a new history
    start = random.randrange(0, len(content), PAGE)
    used = [at for at in range(start, start + PAGE) if content[at] or at < start + 12]
    at = random.choice(random.choice((used, used[:30])))
    new = random.choice((0, 255, content[at] ^ 1, content[at] ^ 1 << random.randrange(8)))
    return content[:at] + bytes([new]) + content[at + 1 :]


def test_a_changed_history_reads_the_same_or_is_clearly_refused(sample, tmp_path):
    path, faults, refused = tmp_path / "history.sqlite", [], []
    path.write_bytes(sample)
    sound = everything(path)

    def read(path):
        refused.append(True)
        found = everything(path)
        refused.pop()
        assert found == sound, [name for name, v in vars(sound).items() if vars(found)[name] != v]

    for number in range(ROUNDS):
        for file in tmp_path.iterdir():
            file.unlink()
        path.write_bytes(changed(sample, Random(number)))
        if fault := trial.fault_of(read, path, (RunError, InputError)):
            faults.append(f"round {number}: {fault}")
    assert not faults, "\n".join(faults)
    assert 0 < len(refused) < ROUNDS
