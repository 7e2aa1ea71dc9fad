import json
from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from privdrift.streams import DataSettings
from privdrift.streams.columns.layout import Feature, Layout
from privdrift.streams.holdout import Holdout, HoldoutSettings
from privdrift.streams.ingest.infer_layout import layout_of
from privdrift.streams.ingest.triage import sort_messages

FEATURES = Feature("x", "number"), Feature("at.town", "category"), Feature("v", "list", (2,))
LAYOUT = Layout({"label": "y", "id": "id", "time": "t"}, FEATURES, ("a", "b"), ("x",))
HOLDOUT = Holdout(b"key", HoldoutSettings(share=0.4))
SOUND = {"id": 1, "x": 1.5, "at": {"town": "Ayr"}, "v": [1, 2], "y": "a", "t": "2025-01-31"}

odd = st.sampled_from([10**400, 2**63, 2**53 + 1, 1e16, "1,5", "\ud800", "\0", "[1, 2]", "NA", ""])
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | odd,
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.just("town") | st.text(max_size=2), inner, max_size=2)
    ),
    max_leaves=4,
)
spoiled = st.dictionaries(st.sampled_from([*SOUND, "at.town", "X"]), values, max_size=2).map(
    lambda changes: json.dumps(SOUND | changes).encode()
)


def outcomes(messages):
    found = sort_messages(messages, LAYOUT, 2, HOLDOUT)
    assert len(found.sources) + len(found.letters) + found.tombstones == len(messages)
    batch = found.batch
    rows = (
        []
        if batch is None
        else zip(batch.id, batch.y, map(np.ndarray.tobytes, batch.x), strict=True)
    )
    return [*rows], [each.place for each in found.letters], [m.offset for m in found.trainable]


@given(st.lists(spoiled | spoiled | st.binary(max_size=8) | st.none(), min_size=1, max_size=8))
def test_no_message_raises_or_changes_how_another_is_read(contents):
    messages = [
        SimpleNamespace(topic="t", partition=0, offset=offset, key=None, headers=[], value=value)
        for offset, value in enumerate(contents)
    ]
    alone = [outcomes([message]) for message in messages]
    assert outcomes(messages) == tuple(
        [e for each in part for e in each] for part in zip(*alone, strict=True)
    )


def test_a_topics_match_is_text_and_no_feature():
    records = [{"x": n / 7, "y": n % 2, "site": "ab"[n % 2], "pair": n // 2} for n in range(40)]
    settings = DataSettings(name="topic", topic="t", label="y", domain="site", match="pair")
    layout = Layout.parse(layout_of(records, settings, as_stated=False).state())
    messages = [
        SimpleNamespace(
            topic="t", partition=0, offset=0, key=None, headers=[], value=value.encode()
        )
        for value in map(json.dumps, [*records[:3], records[3] | {"pair": "1.0"}])
    ]
    batch = sort_messages(messages, layout, 2, HOLDOUT).batch
    assert (layout.schema().features, batch.match.tolist()) == (("x",), ["0", "0", "1", "1"])
