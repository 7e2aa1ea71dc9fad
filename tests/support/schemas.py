"""A stand-in for the Schema Registry on loopback, and Confluent's own serializers that use it."""

import json
import threading
import uuid
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import SerializationContext

CUSTOMER = {
    "type": "record",
    "name": "Customer",
    "fields": [
        {"name": "id", "type": "string"},
        {"name": "age", "type": "double"},
        {"name": "town", "type": "string"},
    ],
}
OUTCOME = {"name": "outcome", "type": ["null", "string"], "default": None}


def record_of(name, *fields, **types):
    named = [{"name": key, "type": kind} for key, kind in types.items()]
    return {"type": "record", "name": name, "fields": [*named, *fields]}


def loan_schema(*more):
    return record_of("Loan", OUTCOME, *more, loan="long", amount="double", customer=CUSTOMER)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        subject = unquote(urlsplit(self.path).path.split("/")[2])
        schema = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        stored, versions = self.server.schemas, self.server.subjects.setdefault(subject, [])
        stored += [] if schema in stored else [schema]
        number = stored.index(schema) + 1
        versions += [] if number in versions else [number]
        self._schema(number, subject=subject, version=versions.index(number) + 1)

    def do_GET(self):
        server, url = self.server, urlsplit(self.path)
        server.asked += 1
        if server.status or self.headers.get("Authorization") != server.authorization:
            return self._answer(status := server.status or 401, {"error_code": status})
        text = "serialized" not in parse_qs(url.query).get("format", ())
        match [*map(unquote, url.path.split("/")[1:])]:
            case ["schemas", "ids", number]:
                self._schema(int(number), text)
            case ["schemas", "guids", guid]:
                self._schema(uuid.UUID(guid).int, text)
            case ["subjects", name, "versions", version]:
                number = server.subjects[name][int(version) - 1]
                self._schema(number, text, subject=name, version=int(version))
            case _:
                self._answer(404, {"error_code": 404, "message": "HTTP 404 Not Found"})

    def _schema(self, number, text=False, **more):
        if not 0 < number <= len(self.server.schemas):
            return self._answer(404, {"error_code": 40403, "message": "Schema not found"})
        schema = self.server.schemas[number - 1]
        if text and schema.get("schemaType") == "PROTOBUF":  # as a real one gives the source
            schema = schema | {"schema": 'syntax = "proto3";'}
        self._answer(200, schema | {"id": number, "guid": str(uuid.UUID(int=number))} | more)

    def _answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(content := json.dumps(body).encode())))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


class MockRegistry(ThreadingHTTPServer):
    """With a `status`, it answers every question with that."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.schemas, self.subjects, self.asked = [], {}, 0
        self.status = self.authorization = None
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.client = SchemaRegistryClient({"url": self.url})

    def writer(self, kind, schema, part="value", headers=None, **options):
        """A function from a record to its bytes."""
        conf = {"subject.name.strategy.type": "TOPIC"} | options
        first = (self.client, schema) if kind is AvroSerializer else (schema, self.client)
        serializer = kind(*first, conf=conf)
        return lambda record: serializer(record, SerializationContext("loans", part, headers))

    def avro(self, schema, *more, **options):
        return self.writer(AvroSerializer, json.dumps(schema), *more, **options)


@contextmanager
def mock_registry():
    with MockRegistry() as server, closing(server.client):
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
