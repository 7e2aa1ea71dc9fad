"""For each kind of schema, a reader of the bytes that were written with it.

Confluent's deserializers are not used: that for Protobuf needs the compiled class, that for Avro
accepts bytes left over, and that for JSON Schema fetches any URL that a schema names.
"""

import base64
import io
import json
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from importlib import import_module
from typing import Any

import fastavro
import referencing
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory
from jsonschema.validators import Draft7Validator, validator_for
from referencing.jsonschema import DRAFT7

from ..tables.json_lines import json_object

SchemaReader = Callable[[bytes, Sequence[int]], Any]
"""It gets the payload and, for Protobuf, the place of the message's type within the schema."""
_BUILT_IN = re.compile(r"(google/protobuf|google/type|confluent|confluent/type)/(\w+)\.proto")
"""Files that a schema may import without a reference."""


def avro_reader(text: str, references: Mapping[str, str]) -> SchemaReader:
    named: dict[str, Any] = {}
    for each in references.values():
        fastavro.parse_schema(json.loads(each), named)
    schema = fastavro.parse_schema(json.loads(text), named)

    def read(payload: bytes, _: Sequence[int]) -> Any:
        value = fastavro.schemaless_reader(stream := io.BytesIO(payload), schema, None)
        if stream.read(1):
            raise ValueError("bytes are left over")
        return value

    return read


def json_reader(text: str, references: Mapping[str, str]) -> SchemaReader:
    schema = json.loads(text)
    known = referencing.Registry().with_resources(
        (name, referencing.Resource.from_contents(json.loads(each), DRAFT7))
        for name, each in references.items()
    )
    kind = validator_for(schema, Draft7Validator)
    validator = kind(schema, registry=known)

    def read(payload: bytes, _: Sequence[int]) -> Any:
        text = payload.decode()
        value = json_object(text) if text.lstrip().startswith("{") else json.loads(text)
        if error := next(validator.iter_errors(value), None):
            # The library's own message holds the value, which an erasure could not find.
            raise ValueError(f"it breaks the rule at {'/'.join(map(str, error.schema_path))}")
        return value

    return read


def protobuf_reader(text: str, references: Mapping[str, str]) -> SchemaReader:
    """The texts are in the registry's `serialized` format."""
    pool = descriptor_pool.DescriptorPool()

    @cache
    def load(name: str) -> Any:
        if built_in := _BUILT_IN.fullmatch(name):
            home = "confluent_kafka.schema_registry." if name.startswith("confluent") else ""
            module = f"{home}{built_in[1].replace('/', '.')}.{built_in[2]}_pb2"
            content = import_module(module).DESCRIPTOR.serialized_pb
        else:
            content = base64.b64decode(references[name] if name else text)
        file = descriptor_pb2.FileDescriptorProto.FromString(content)
        file.name = name or "the schema"
        for each in file.dependency:
            load(each)
        pool.Add(file)
        return file

    root = load("")

    def read(payload: bytes, place: Sequence[int]) -> Any:
        names, types = [root.package], root.message_type
        for index in place:
            if not 0 <= index < len(types):
                raise ValueError("the schema has no such type of message")
            names, types = [*names, types[index].name], types[index].nested_type
        kind = pool.FindMessageTypeByName(".".join(filter(None, names)))
        return json_format.MessageToDict(
            message_factory.GetMessageClass(kind).FromString(payload),
            always_print_fields_with_no_presence=True,  # or a zero would read as missing
            preserving_proto_field_name=True,
            descriptor_pool=pool,
        )

    return read


READERS = {"AVRO": avro_reader, "JSON": json_reader, "PROTOBUF": protobuf_reader}
