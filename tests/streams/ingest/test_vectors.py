import hashlib
import hmac
import json
import re
import struct
from types import SimpleNamespace

from privdrift.streams.columns.layout import Feature, Layout
from privdrift.streams.holdout import Holdout, HoldoutSettings
from privdrift.streams.ingest.triage import sort_messages
from privdrift.streams.run.folder import RunFolder
from support.runs import ROOT

LAYOUT = Layout({"label": "y", "id": "id"}, (Feature("x", "number"),), ("a", "b"))


def roles_of(ids, holdout):
    values = [f'{{"id": {written}, "x": 1.5, "y": "a"}}'.encode() for written in ids]
    messages = [SimpleNamespace(topic="t", key=None, headers=[], value=value) for value in values]
    return holdout.roles(sort_messages(messages, LAYOUT, 2, holdout).batch)


def test_the_documented_vectors_hold_by_hmac_and_in_the_gate(tmp_path):
    page = (ROOT / "docs/concepts.md").read_text()
    run_key = hmac.digest(b"seed", b"1", "sha256")
    role_key = hmac.digest(run_key, b"roles", "sha256")
    assert re.findall(r"key += ([0-9a-f]{64})", page) == [run_key.hex(), role_key.hex()]
    vectors = re.findall(r"^\| `(.+)` \| `(.+)` \| `([0-9a-f]{18})` \| (\w+) \|$", page, re.M)
    assert {role for *_, role in vectors} == {"train", "member", "holdout"}
    holdout = Holdout(RunFolder.create(tmp_path, {}, seed=1).key, HoldoutSettings())
    for written, unit, start, role in vectors:
        digest = hmac.digest(role_key, unit.encode(), "sha256")
        audited = int.from_bytes(digest[:8]) / 2**64 < 0.2
        assert digest[:9].hex() == start
        assert role == ("train" if not audited else "member" if digest[8] >= 128 else "holdout")
        found = roles_of([written], holdout)
        assert found.unit[0] == unit
        assert (found.member[0], found.holdout[0]) == (role == "member", role == "holdout")


def test_a_unit_does_not_depend_on_the_messages_beside_it():
    holdout = Holdout(b"key", HoldoutSettings())
    ids = ["9007199254740993", "1e16", "2.5", "true", json.dumps("x"), "null"]
    alone = [roles_of([written], holdout).unit[0] for written in ids]
    assert roles_of(ids, holdout).unit.tolist() == alone
    assert roles_of(ids[:3], holdout).unit.tolist() == alone[:3]
    assert alone[0] == ids[0]
    assert alone[-1] == hashlib.sha256(struct.pack("<f", 1.5)).hexdigest()[:32]


def test_every_spelling_of_an_id_is_one_unit():
    spellings = {
        "10000000000000000": ["10000000000000000", "10000000000000000.0", "1e16", "1.0E+16"],
        "1" + "0" * 23: ["1" + "0" * 23, "1e+23"],
        "0": ["0", "-0", "0.0", "-0.0"],
        '{"a": 1, "b": 2}': ['{"a":1,"b":2}', '{"b": 2, "a": 1}'],
    }
    for unit, ids in spellings.items():
        assert set(roles_of(ids, Holdout(b"key", HoldoutSettings())).unit) == {unit}
