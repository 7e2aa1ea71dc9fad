import base64
import json
import random
import socket
import sys
import threading
import uuid
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from google.protobuf import descriptor_pb2, descriptor_pool, text_format, timestamp_pb2
from google.protobuf.message_factory import GetMessageClass

from privdrift.streams import InputError
from privdrift.streams.dataset import DataSettings
from privdrift.streams.ingest.decoder import Decoder
from privdrift.streams.ingest.settings import LabelSettings, RegistryDown, RegistrySettings
from privdrift.streams.log.interface import Cancelled
from support.prometheus import wait_until
from support.schemas import CUSTOMER, loan_schema, mock_registry, record_of
from support.topics import loan

Message = namedtuple(
    "Message", "value key headers topic partition offset", defaults=(None, (), "loans", 0, 7)
)
PERSON = """name: "person.proto" package: "bank" syntax: "proto3"
message_type { name: "Person" field { name: "home_town" number: 1 type: TYPE_STRING } }"""
LOANS = """name: "loans.proto" package: "bank" syntax: "proto3"
dependency: ["person.proto", "google/protobuf/timestamp.proto"]
message_type { name: "Other" }
message_type { name: "Outer" nested_type { name: "Loan"
  field { name: "loan" number: 1 type: TYPE_INT32 }
  field { name: "amount" number: 2 type: TYPE_DOUBLE }
  field { name: "who" number: 3 type: TYPE_MESSAGE type_name: ".bank.Person" }
  field { name: "at" number: 4 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" }
  field { name: "outcome" number: 5 type: TYPE_INT32 proto3_optional: true oneof_index: 0 }
  oneof_decl { name: "_outcome" } MORE } }"""
JSON_SCHEMA = {"title": "Loan", "type": "object", "properties": {"amount": {"type": "number"}}}


@pytest.fixture
def schemas():
    with mock_registry() as server:
        yield server


def decode(url, *messages, cancelled=None, **named):
    data = DataSettings(name="topic", topic="loans", **{"label": "outcome"} | named)
    with closing(Decoder(data, RegistrySettings(url=url), LabelSettings(), cancelled)) as decoder:
        given = [each if isinstance(each, Message) else Message(each) for each in messages]
        decoded, letters = decoder.decode(given)
    assert len(decoded) + len(letters) == len(messages)
    return [json.loads(each.value) for each in decoded], [each.reason for each in letters]


def proto_loan(more=""):
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(timestamp_pb2.DESCRIPTOR.serialized_pb)
    for text in (PERSON, LOANS.replace("MORE", more)):
        pool.Add(text_format.Parse(text, descriptor_pb2.FileDescriptorProto()))
    return GetMessageClass(pool.FindMessageTypeByName("bank.Outer.Loan"))


def test_each_message_is_read_with_its_writers_schema_which_is_fetched_once(schemas):
    old = schemas.avro(loan_schema())
    new = schemas.avro(loan_schema({"name": "term", "type": "int", "default": 12}))
    checked = schemas.writer(JSONSerializer, json.dumps(JSON_SCHEMA))
    records = [loan(1), loan(2, term=36), loan(3, outcome=None), loan(4), loan(5)]
    writers = old, new, old, checked, lambda record: json.dumps(record).encode()
    messages = [write(record) for write, record in zip(writers, records, strict=True)]
    schemas.asked = 0
    assert decode(schemas.url, *messages) == (records, [])
    assert schemas.asked == 3


def test_protobuf_needs_no_compiled_class_and_tells_zero_from_missing(schemas):
    old, new = proto_loan(), proto_loan('field { name: "term" number: 6 type: TYPE_INT32 }')
    first = old(loan=1, amount=0, who={"home_town": "Ayr"}, at={"seconds": 86400})
    second = new(loan=2, amount=1.5, outcome=0, term=36)
    messages = [schemas.writer(ProtobufSerializer, type(each))(each) for each in (first, second)]
    assert decode(schemas.url, *messages)[0] == [
        {"loan": 1, "amount": 0, "who": {"home_town": "Ayr"}, "at": "1970-01-02T00:00:00Z"},
        {"loan": 2, "amount": 1.5, "outcome": 0, "term": 36},
    ]


def test_references_and_logical_types(schemas):
    schemas.client.register_schema("customer", Schema(json.dumps(CUSTOMER), "AVRO"))
    types = {
        "customer": "Customer",
        "day": {"type": "int", "logicalType": "date"},
        "at": {"type": "long", "logicalType": "timestamp-millis"},
        "sum": {"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 2},
        "key": {"type": "string", "logicalType": "uuid"},
    }
    reference = SchemaReference("Customer", "customer", 1)
    schema = Schema(json.dumps(record_of("Loan", **types)), "AVRO", [reference])
    customer, key = loan(1)["customer"], uuid.uuid4()
    values = customer, date(2025, 1, 31), datetime(2025, 2, 1, tzinfo=UTC), Decimal("12.50"), key
    message = schemas.writer(AvroSerializer, schema)(dict(zip(types, values, strict=True)))
    spelled = customer, "2025-01-31", "2025-02-01T00:00:00+00:00", "12.50", str(key)
    assert decode(schemas.url, message) == ([dict(zip(types, spelled, strict=True))], [])


def test_the_schemas_id_may_be_in_a_header(schemas):
    headers, option = [], {"schema.id.serializer": header_schema_id_serializer}
    value = schemas.avro(loan_schema(), "value", headers, **option)(loan(1))
    assert decode(schemas.url, Message(value, None, headers)) == ([loan(1)], [])


def test_the_key_and_headers_are_fields_only_if_they_are_named(schemas):
    framed = schemas.avro(record_of("Key", id="long"), "key")({"id": 5})
    headers = [("site", b"A"), ("trace", b"\xff")]
    messages = [Message(b'{"x": 1}', key, headers) for key in (b"5", b'{"id": 5}', framed, b"\xff")]
    assert decode(schemas.url, *messages) == ([{"x": 1}] * 4, [])
    assert decode(schemas.url, *messages, id="@key.id", cohort="@header.site") == (
        [{"@key": key, "@header": {"site": "A"}, "x": 1} for key in ("5", {"id": 5}, {"id": 5})],
        ["the key is not UTF-8 text"],
    )


def test_what_does_not_fit_is_a_dead_letter_with_the_reason(schemas):
    sound = schemas.avro(loan_schema())(loan(1))
    lax = schemas.writer(JSONSerializer, json.dumps(JSON_SCHEMA), validate=False)
    proto = schemas.writer(ProtobufSerializer, kind := proto_loan())(kind(loan=1, amount=2))
    remote = {"title": "Far", "$ref": f"{schemas.url}/far.json"}
    far = schemas.client.register_schema("far", Schema(json.dumps(remote), "JSON"))
    broken = schemas.client.register_schema("broken", Schema('{"type": "odd"}', "AVRO"))
    bad = {
        b"\0\0\0\3\xe7" + sound[5:]: "does not know the message's schema (id 999)",
        b"\0\0\0\3\xe7": "does not know",
        b"\0\0": "whole schema id",
        sound[:-3]: "does not fit its schema, 1 (EOFError)",
        sound + b"\0": "(bytes are left over)",
        lax({"amount": "much"}): "breaks the rule at properties/amount/type",
        proto[:-1]: "(DecodeError)",
        proto[:5] + b"\x02\x12": "no such type of message",
        schemas.avro("string")("text"): "not that of a record",
        b"\0" + far.to_bytes(4) + b"{}": "does not fit",
        b"\0" + broken.to_bytes(4) + b"\0": "cannot be used (UnknownType",
    }
    schemas.asked = 0
    decoded, reasons = decode(schemas.url, *bad, sound)
    assert decoded == [loan(1)]
    for reason, expected in zip(reasons, bad.values(), strict=True):
        assert expected in reason
    # Seven ids, Protobuf's a second time, and its reference; never the URL in a schema.
    assert schemas.asked == 9
    assert "set registry.url" in decode(None, sound)[1][0]


def test_damaged_bytes_give_a_record_or_a_dead_letter(schemas):
    kind, chance = proto_loan(), random.Random(0)
    samples = (
        schemas.avro(loan_schema())(loan(1)),
        schemas.writer(ProtobufSerializer, kind)(kind(loan=1, at={"seconds": 5})),
        schemas.writer(JSONSerializer, json.dumps(JSON_SCHEMA))(loan(1)),
    )
    damaged = []
    for sample in samples * 300:
        at = chance.randrange(5, len(sample))
        damaged.append(sample[:at] + chance.randbytes(chance.randrange(4)) + sample[at + 1 :])
    decoded, reasons = decode(schemas.url, *damaged)
    assert decoded and reasons
    assert all("does not fit" in reason for reason in reasons)


@pytest.mark.parametrize("status", [503, 429])
def test_a_registry_that_is_down_is_waited_for(schemas, caplog, status):
    message, cancelled = schemas.avro(loan_schema())(loan(1)), threading.Event()
    schemas.status, schemas.asked = status, 0
    with ThreadPoolExecutor(1) as thread:
        job = thread.submit(decode, schemas.url, message, cancelled=cancelled)
        wait_until(lambda: schemas.asked >= 2)
        schemas.status = None
        assert job.result() == ([loan(1)], [])
    assert caplog.text.count(f"does not answer (status {status})") == 1


def test_the_wait_for_a_closed_port_can_be_stopped():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url, stop = f"http://127.0.0.1:{unheard.getsockname()[1]}", threading.Event()
        with pytest.raises(RegistryDown, match="ConnectError"):
            decode(url, b"\0\0\0\0\1\0")
        stop.set()
        with pytest.raises(Cancelled):
            decode(url, b"\0\0\0\0\1\0", cancelled=stop)


def test_a_wrong_login_or_url_stops_the_run_and_makes_no_dead_letter(schemas, monkeypatch):
    message = schemas.avro(loan_schema())(loan(1))
    with pytest.raises(InputError, match=r"status 404\. Check registry\.url"):
        decode(f"{schemas.url}/wrong", message)
    schemas.authorization = f"Basic {base64.b64encode(b'ann:open:sesame').decode()}"
    with pytest.raises(InputError, match=r"refused the login.*PRIVDRIFT_REGISTRY_LOGIN"):
        decode(schemas.url, message)
    monkeypatch.setenv("PRIVDRIFT_REGISTRY_LOGIN", "ann:open:sesame")
    assert decode(schemas.url, message) == ([loan(1)], [])


def test_only_a_registry_needs_the_extra(monkeypatch):
    monkeypatch.delitem(sys.modules, "privdrift.streams.ingest.schema_registry", raising=False)
    monkeypatch.setitem(sys.modules, "confluent_kafka.schema_registry", None)
    assert decode(None, b'{"x": 1}') == ([{"x": 1}], [])
    with pytest.raises(InputError, match=r"pip install '\.\[registry\]'"):
        decode("http://127.0.0.1:1")
