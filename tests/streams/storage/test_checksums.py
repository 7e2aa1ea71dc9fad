import hashlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from privdrift.streams import InputError, RunError
from privdrift.streams.formats import Format
from privdrift.streams.storage.checksums import dump_sealed, load_sealed, naming_damage, seal

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


@given(VALUES)
def test_values_come_back_however_the_json_was_laid_out(value):
    stored = json.loads(dump_sealed({"value": value}, Format()))
    again = json.dumps(stored, indent=4, sort_keys=True, ensure_ascii=False).replace("\n", "\r\n")
    assert load_sealed(again.encode("utf-8-sig"), Format(), "it") == {"value": value}


def test_the_checksum_is_sha256_of_the_compact_sorted_json():
    text = b'{"at":{"10":0.5,"2":["\\u00e9"]},"format":1}'
    stored = seal(Format().write({"at": {2: ("é",), 10: 0.5}}))
    assert stored["checksum"] == hashlib.sha256(text).hexdigest()[:16]


def test_no_flipped_bit_gives_other_values():
    fields = {"steps": 120, "noise": 1.25, "closed": True}
    content = dump_sealed(fields, Format())
    for bit in range(8 * len(content)):
        flipped = (int.from_bytes(content) ^ 1 << bit).to_bytes(len(content))
        with pytest.raises(ValueError):
            load_sealed(flipped, Format(), "it")


def test_a_newer_format_asks_for_an_upgrade_whatever_else_it_holds():
    with (
        pytest.raises(InputError, match=r"a\.json has format version 2.*Upgrade"),
        naming_damage("a.json", "Restore it."),
    ):
        load_sealed(b'{"format": 2}', Format(), "a.json")


@pytest.mark.parametrize(
    "content", [b"", b"[]", b'{"format": true}', b"[" * 100_000, b"\xff"], ids=len
)
def test_damage_is_named_with_its_remedy(content):
    with (
        pytest.raises(RunError, match=r"a.json is damaged: .*\. Restore it\.$"),
        naming_damage("a.json", "Restore it."),
    ):
        load_sealed(content, Format(), "a.json")


def test_a_file_that_cannot_be_opened_is_not_called_damaged(tmp_path):
    with pytest.raises(RunError, match=r"cannot read .*: Is a dir"), naming_damage(tmp_path, ""):
        tmp_path.read_bytes()
