"""The newest audit's scores in the history's database. They go with its pool, row by row."""

import sqlite3
from dataclasses import asdict
from typing import Any

import numpy as np

from ...streams.dataset import Schema
from ...streams.tasks import task_of
from ..audit_scores import AuditScores
from .rows import Corrupt, read_document, unwrap, wrap, write_document

SCHEMA = "CREATE TABLE scores (number INTEGER PRIMARY KEY, array BLOB NOT NULL);"


def save_scores(db: sqlite3.Connection, scores: AuditScores | None) -> None:
    db.execute("DELETE FROM scores")
    if scores is None:
        return write_document(db, "scores", None)
    logits = [scores.logits, *([] if scores.reference is None else [scores.reference])]
    arrays = [
        scores.serial.astype("<i8"),
        *(each.astype("<f8") for each in scores.attacks.values()),
        *(each.astype("<f4" if task_of(scores.schema).class_logits else "<f8") for each in logits),
    ]
    header = {
        "snapshot": scores.snapshot,
        "schema": asdict(scores.schema),
        "model": scores.model,
        "attacks": list(scores.attacks),
        "arrays": [[each.dtype.str, each.shape] for each in arrays],
    }
    write_document(db, "scores", header)
    db.executemany("INSERT INTO scores VALUES (?, ?)", enumerate(wrap(a.tobytes()) for a in arrays))


def load_scores(db: sqlite3.Connection) -> AuditScores | None:
    if (header := read_document(db, "scores")) is None:
        return None
    found = dict(db.execute("SELECT number, array FROM scores ORDER BY 1"))
    if list(found) != list(range(len(header["arrays"]))):
        raise Corrupt("some of its scores are missing")
    serial, *arrays = (
        np.frombuffer(unwrap(content), kind).reshape(shape)
        for content, (kind, shape) in zip(found.values(), header["arrays"], strict=True)
    )
    attacks = dict(zip(header["attacks"], arrays, strict=False))
    logits, reference, *_ = *arrays[len(attacks) :], None
    assert logits is not None
    schema: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in header["schema"].items()
    }
    stamp = header["snapshot"], Schema(**schema), header["model"]
    return AuditScores(*stamp, serial, attacks, logits, reference)
