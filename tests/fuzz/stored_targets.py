"""What privdrift itself stored or sent. Damage must be refused, and never read as other values."""

import tempfile
import threading
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from fuzz import samples as s
from fuzz.mutations import mutated, worn
from fuzz.target import Target

from privdrift.learners.federated.flower import node
from privdrift.learners.federated.flower.messages import NodeMessage
from privdrift.learners.private.accountant import Account
from privdrift.learners.private.ledger import Ledger
from privdrift.learners.snapshots.bundle import dump_bundle
from privdrift.learners.snapshots.signing import BadSignature, dump_signed, load_signed
from privdrift.monitor.api.record_store import open_record_store
from privdrift.monitor.readings import Findings, Gap, Reading
from privdrift.streams import Batch, InputError, RunError
from privdrift.streams.batch import Rejected
from privdrift.streams.columns.layout import Feature, Layout
from privdrift.streams.ingest import journal
from privdrift.streams.ingest.layout_file import store_layout, stored_layout
from privdrift.streams.log.interface import Message
from privdrift.streams.log.sqlite import SqliteLog
from privdrift.streams.transport.stream import WINDOWS, Stream
from privdrift.streams.transport.windows import Cursor, Span, Window
from privdrift.studies.cells import SECTIONS, Cell, Setup, Step
from privdrift.studies.folder import Plan, claim, read_plan
from privdrift.studies.store import StepStore

ACCOUNT = Account(1.25, 0.05, 1000, window=12, earlier=340, most=60, current=20)
PARTS = {"account.json": ACCOUNT.dump(), "safetensors": bytes(range(40)), "empty": b""}
REPLY = {"client": 2, "weight": 1, "loss": 0.75, "facts": {"epsilon_spent": 2.5}, "cause": None}
LETTER = NodeMessage({"client": 2, "reply": REPLY}, bytes(range(40)))
FEATURES = Feature("cost", "number", unit="$"), Feature("v", "list", (2,))
LAYOUT = Layout({"label": "y"}, FEATURES, ("a", "b"), left_out={"t": "a time"})
STATE = journal.State(
    {0: 120, 1: 98}, {0: 110, 1: 90}, 7, 40, account=journal.IngestCounts(200, 17)
)
LETTERS = [Rejected("offset 3", "no label", "{}")]

SETUP = Setup.model_validate({name: {} for name in SECTIONS} | {"held_out": True})
STEP = Step(Cell("central/AB", {"order": "AB"}, ("A", "AB"), SETUP), 1, 1)
PLAN = Plan("cifar20", "quick", [STEP.cell], 2, {"{}": "5f3a"})
READING = Reading("1", "2026-01-01T12:00:00Z", "mia_auc", {"cohort": "A"}, 0.72, 0.7, 0.74)
FINDINGS = Findings("1", READING.time, [READING], [Gap("mia_tpr", {}, "too few")])


def stored(file, write, read, change=mutated):
    """`write` and `read` take the folder in which `file` lies."""
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder))
        sample = Path(folder, file).read_bytes()
    return Target(
        sample,
        lambda path: read(path.parents[file.count("/")]),
        file,
        refusals=(InputError, RunError),
        change=change,
        exact=True,
    )


def write_study(folder):
    with claim(folder, PLAN):
        StepStore(folder).commit(STEP, FINDINGS, PARTS)


def write_journal(folder):
    with closing(journal.Journal(folder)) as opened:
        opened.first_deliveries(Batch(np.eye(2), np.arange(2), np.array(["a", "b"])))
        opened.commit(STATE, [s.MESSAGE[:100], s.MESSAGE[100:200]], LETTERS)


def read_journal(folder):
    with closing(journal.Journal(folder)) as opened:
        return opened.state(), opened.unsent()


def sent(path):
    label, _, weights = path.read_bytes().partition(b"\n")
    try:
        return NodeMessage.labelled(label.decode(errors="replace"), weights)
    except ValueError as error:  # which the apps answer with a letter that reports it
        raise RunError(error) from error


def stream_of(file):
    """A topic of one message, which is the file."""
    log = SimpleNamespace(
        append=lambda topic, partition, value: file.write_bytes(value),
        end=lambda topic: {0: 1},
        read=lambda *_, **__: [Message(0, file.read_bytes())],
    )
    return Stream(log, "run", "t", 1, threading.Event())


def note(content, parse=dict):
    return stored(
        "a",
        lambda folder: stream_of(folder / "a").post(WINDOWS, 0, content),
        lambda folder: parse(stream_of(folder / "a").last_note(WINDOWS, 0)),
    )


def write_log(folder):
    with closing(SqliteLog(folder / "a")) as log:
        for topic in ("records", "windows"):
            log.create(topic, 2, keep_forever=False)
            for number in range(5):
                log.append(topic, number % 2, f"{topic} {number}".encode())


def read_log(folder):
    """As a process does: it makes the topics that are missing, and reads on from where it is."""
    found = []
    with closing(SqliteLog(folder / "a")) as log:
        for topic in ("records", "windows"):
            log.create(topic, 2, keep_forever=False)
            for partition, end in log.end(topic).items():
                found += [log.read(topic, partition, at, timeout=0)[0] for at in range(end)]
    return found


def write_records(folder):
    with open_record_store(folder) as store:
        store.put(handovers=2, layout=LAYOUT.state())
        store.see(np.arange(3), np.arange(3) + 10, 1)
        store.add_earlier(np.arange(3))
        for _ in range(2):
            store.append(s.visits().select(["id", "x"]))


def read_records(folder):
    with open_record_store(folder) as store:
        store.seen(np.arange(4)), store.earlier(np.arange(4))  # bare hashes, with no checksum
        return store.get("handovers"), store.get("layout"), store.rows().to_pylist()


TARGETS = {
    "own-loop-records": stored("records.sqlite", write_records, read_records, worn),
    "embedded-log": stored("a", write_log, read_log, worn),
    "window-note": note(
        Window(3, (Span(0, 4, 9, 20, 500),), Cursor({0: 9}, 9, 0, 1500)).note(), Window.parse
    ),
    "snapshot-note": note({"number": 12, "window": 3, "epoch": 4, "weights": "5f3a"}),
    "dp-ledger": stored(
        "a", lambda f: Ledger(f / "a").write(ACCOUNT), lambda f: Ledger(f / "a").read()
    ),
    "node-state": stored(
        "a",
        lambda f: (f / "a").write_bytes(dump_bundle(PARTS, {"reply": REPLY}, node.FORMAT)),
        lambda f: node._load(f / "a"),
    ),
    "flower-letter": Target(
        LETTER.label().encode() + b"\n" + LETTER.weights, sent, refusals=(RunError,), exact=True
    ),
    "signed": Target(
        dump_signed(REPLY, b"key"),
        lambda path: load_signed(path.read_bytes(), b"key"),
        refusals=(BadSignature,),
        exact=True,
    ),
    "study-plan": stored("study.json", write_study, read_plan),
    "study-findings": stored(
        "steps/seed-1.A.json", write_study, lambda f: StepStore(f).findings(STEP)
    ),
    "study-checkpoint": stored(
        "checkpoints/seed-1.A.safetensors", write_study, lambda f: StepStore(f).checkpoint(STEP)
    ),
    "journal": stored(journal.FILE, write_journal, read_journal, worn),
    "topic-layout": stored("topic-layout.json", lambda f: store_layout(f, LAYOUT), stored_layout),
}
