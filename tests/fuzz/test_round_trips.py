"""Whatever is stored or sent comes back as it was."""

import json
import tempfile
from contextlib import closing
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from privdrift.cli.commands import trainer
from privdrift.learners.federated.attendance import Attendance
from privdrift.learners.federated.flower.messages import NodeMessage
from privdrift.learners.private.accountant import Account
from privdrift.learners.snapshots.bundle import dump_bundle, load_bundle
from privdrift.monitor.readings import Findings, Gap, Reading
from privdrift.streams.batch import Rejected
from privdrift.streams.columns.layout import Feature, Layout
from privdrift.streams.formats import Format
from privdrift.streams.ingest import journal
from privdrift.streams.transport.windows import Cursor, Span, Window
from privdrift.studies.cells import SECTIONS, Cell, Setup, Step
from privdrift.studies.store import StepStore

COUNT = st.integers(0, 2**63 - 1)
NUMBER = st.floats(allow_nan=False)
TEXT = st.text(st.characters(), max_size=8)
NAMES = st.dictionaries(TEXT, TEXT, max_size=3)
POSITION = st.dictionaries(st.integers(0, 999), COUNT, max_size=4)
FACTS = st.dictionaries(TEXT, st.none() | st.booleans() | COUNT | NUMBER, max_size=3)
ON_DISK = settings(max_examples=10)


def some(items):
    return st.lists(items, max_size=3)


@given(st.builds(Account, NUMBER, NUMBER, *[COUNT] * 5, st.booleans()))
def test_an_account_keeps_every_step_and_its_noise_to_the_last_bit(account):
    assert Account.parse(account.dump(), "it") == account


@given(st.builds(Attendance, st.dictionaries(TEXT, COUNT), COUNT, st.dictionaries(TEXT, FACTS)))
def test_a_tally_keeps_what_each_client_told(tally):
    assert Attendance.parse(tally.dump()) == tally


@given(st.dictionaries(st.text(max_size=8), st.binary(), max_size=4), FACTS)
def test_a_bundle_keeps_its_parts_also_empty_ones(parts, facts):
    assert load_bundle(dump_bundle(parts, {"facts": facts}, Format()), Format(), "it") == (
        parts,
        {"facts": facts},
    )


@given(st.builds(NodeMessage, FACTS, st.binary()))
def test_a_letter_keeps_its_head_and_weights(sent):
    assert NodeMessage.labelled(sent.label(), sent.weights) == sent


@given(
    st.builds(
        Layout,
        st.dictionaries(st.sampled_from(["label", "id", "time"]), TEXT),
        some(st.builds(Feature, TEXT, shape=some(COUNT).map(tuple), unit=TEXT)).map(tuple),
        some(TEXT).map(tuple),
        left_out=NAMES,
    )
)
def test_a_layout_keeps_any_names_of_columns_and_classes(layout):
    assert Layout.parse(json.loads(json.dumps(layout.state()))) == layout


@given(
    COUNT,
    some(st.builds(Span, *[COUNT] * 5)).map(tuple),
    st.builds(Cursor, POSITION, COUNT, COUNT, COUNT, st.none() | COUNT),
)
def test_a_window_keeps_its_offsets(number, spans, after):
    window = Window(number, spans, after)
    assert Window.parse(json.loads(json.dumps(window.note()))) == window


@given(POSITION.filter(bool))
def test_offsets_are_read_as_they_are_written(position):
    assert trainer._parsed(",".join(f"{p}:{offset}" for p, offset in position.items())) == position


@ON_DISK
@given(POSITION, POSITION, some(st.binary()), some(st.builds(Rejected, TEXT, TEXT, TEXT)))
def test_the_journal_keeps_its_position_and_what_is_unsent(position, gated, messages, received):
    state = journal.State(position, gated, 2**40 + len(messages))
    with tempfile.TemporaryDirectory() as folder:
        with closing(journal.Journal(Path(folder))) as opened:
            opened.commit(state, messages, received)
        with closing(journal.Journal(Path(folder))) as opened:
            assert opened.state() == state
            assert opened.unsent() == (list(enumerate(messages, 2**40)), received)


@ON_DISK
@given(
    some(st.builds(Reading, TEXT, TEXT, TEXT, NAMES, NUMBER, st.none() | NUMBER)),
    some(st.builds(Gap, TEXT, NAMES, TEXT)),
)
def test_a_study_keeps_a_step_s_findings(readings, gaps):
    setup = Setup.model_validate({name: {} for name in SECTIONS} | {"held_out": True})
    step, findings = Step(Cell("a", {}, ("A",), setup), 1, 1), Findings("1", "now", readings, gaps)
    with tempfile.TemporaryDirectory() as folder:
        (store := StepStore(Path(folder))).prepare()
        store.commit(step, findings, None)
        assert store.findings(step) == findings
