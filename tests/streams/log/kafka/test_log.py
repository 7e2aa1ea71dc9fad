import base64
import json
import random
import socket
import subprocess
import sys
import threading
import time
import traceback
import uuid
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from kafka import KafkaAdminClient, TopicPartition
from kafka.admin import ConfigResource, ScramMechanism, UserScramCredentialUpsertion

from privdrift.streams import InputError, RunError
from privdrift.streams.log.interface import Message
from privdrift.streams.log.kafka import connection
from privdrift.streams.log.kafka.log import KafkaLog
from privdrift.streams.log.settings import LogSettings

NO_BROKER = """
import logging, pathlib, sys
from privdrift.streams import RunError
from privdrift.streams.log.kafka import connection
from privdrift.streams.run.run import LogSettings, open_log
logging.basicConfig(level="DEBUG")
connection.CONNECT_SECONDS = 0.5
try:
    open_log(LogSettings(brokers=sys.argv[1]), pathlib.Path("no-run"))
except RunError as error:
    print(error)
"""


@pytest.fixture
def admin(kafka):
    with KafkaAdminClient(bootstrap_servers=kafka) as admin:
        yield admin


@pytest.fixture
def log(kafka):
    with closing(KafkaLog(LogSettings(brokers=kafka))) as log:
        yield log


@pytest.fixture
def topic():
    return f"test-{uuid.uuid4().hex}"


@pytest.mark.parametrize("listens", [False, True], ids=["refused", "silent"])
def test_no_broker_is_one_clear_error_and_no_other_output(listens):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listens:
            port.listen()
        address = f"127.0.0.1:{port.getsockname()[1]}"
        command = [sys.executable, "-c", NO_BROKER, address]
        result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.stdout.startswith(f"cannot reach a Kafka broker at {address}")
    assert result.stderr == ""


def test_an_expired_offset_is_reported_and_later_ones_stay_readable(log, admin, topic):
    log.create(topic, 1, keep_forever=False)
    for value in (b"a", b"b", b"c"):
        log.append(topic, 0, value)
    admin.delete_records({TopicPartition(topic, 0): 2})
    with pytest.raises(RunError, match=r"offset 1 .* has expired"):
        log.read(topic, 0, 1, 0)
    assert log.read(topic, 0, 2, 0) == [Message(2, b"c")]


@pytest.mark.parametrize("size", [20_000, 6_000_000])
def test_the_message_limit_follows_the_topic(log, admin, topic, size):
    admin.create_topics({topic: {"configs": {"max.message.bytes": str(size)}}})
    log.create(topic, 1, keep_forever=False)
    value = bytes(log.message_limit(topic))
    assert size - 2000 < len(value) < size
    log.append(topic, 0, value)
    assert log.read(topic, 0, 0, 0) == [Message(0, value)]


def test_a_write_that_the_broker_refuses_is_not_confirmed(log, admin, topic):
    # A compacted topic takes no message without a key.
    admin.create_topics({topic: {"configs": {"cleanup.policy": "compact"}}})
    log.create(topic, 1, keep_forever=False)
    with pytest.raises(RunError, match=f"cannot write to topic '{topic}'"):
        log.append(topic, 0, b"x")
    assert log.end(topic) == {0: 0}


@pytest.mark.parametrize("forever", [True, False])
def test_only_a_topic_kept_forever_overrides_the_retention(log, admin, topic, forever):
    log.create(topic, 1, keep_forever=forever)
    found = admin.describe_configs([ConfigResource("TOPIC", topic)], config_filter="all")
    assert (found["topic"][topic]["retention.ms"]["value"] == "-1") == forever


def test_more_replicas_than_brokers_are_refused(kafka, topic):
    with (
        closing(KafkaLog(LogSettings(brokers=kafka, replication=99))) as log,
        pytest.raises(InputError, match=r"Lower log\.replication"),
    ):
        log.create(topic, 1, keep_forever=False)


def test_messages_travel_over_tls_after_a_login(kafka_sasl, topic):
    with closing(KafkaLog(LogSettings(**kafka_sasl))) as log:
        log.create(topic, 1, keep_forever=False)
        log.append(topic, 0, bytes(1_000_000))
        assert log.read(topic, 0, 0, 0) == [Message(0, bytes(1_000_000))]


def test_a_scram_login_works(kafka_sasl, admin, topic, monkeypatch):
    user, password = uuid.uuid4().hex, uuid.uuid4().hex
    login = UserScramCredentialUpsertion(user, ScramMechanism.SCRAM_SHA_256, password)
    admin.alter_user_scram_credentials([login])
    monkeypatch.setenv("PRIVDRIFT_KAFKA_PASSWORD", password)
    scram = {"sasl_mechanism": "SCRAM-SHA-256", "sasl_username": user}
    with closing(KafkaLog(LogSettings(**kafka_sasl | scram))) as log:
        log.create(topic, 1, keep_forever=False)
        assert log.end(topic) == {0: 0}


def test_a_wrong_password_is_reported_but_not_shown(kafka_sasl, monkeypatch):
    monkeypatch.setattr(connection, "CONNECT_SECONDS", 3)
    monkeypatch.setenv("PRIVDRIFT_KAFKA_PASSWORD", password := uuid.uuid4().hex)
    with pytest.raises(InputError, match="refused the login") as caught:
        KafkaLog(LogSettings(**kafka_sasl))
    assert password not in "".join(traceback.format_exception(caught.value))


def test_an_unknown_certificate_is_not_trusted(kafka_sasl, monkeypatch):
    monkeypatch.setattr(connection, "CONNECT_SECONDS", 2)
    with pytest.raises(RunError, match="certificate verify failed"):
        KafkaLog(LogSettings(**kafka_sasl | {"ssl_cafile": None}))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"security_protocol": "SASL_SSL", "sasl_username": "me"}, "PRIVDRIFT_KAFKA_PASSWORD"),
        ({"security_protocol": "SSL", "ssl_cafile": "absent.pem"}, "ssl_cafile absent.pem"),
        ({"security_protocol": "SSL", "ssl_certfile": __file__}, "ssl_certfile"),
    ],
)
def test_missing_credentials_are_named_before_connecting(values, message, monkeypatch):
    monkeypatch.delenv("PRIVDRIFT_KAFKA_PASSWORD", raising=False)
    with pytest.raises(InputError, match=message):
        connection.client_options(LogSettings(**values))


def test_a_silent_broker_among_several_fails_no_start(kafka, monkeypatch):
    monkeypatch.setattr(connection, "CONNECT_SECONDS", 3)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        brokers = f"127.0.0.1:{silent.getsockname()[1]},{kafka}"
        monkeypatch.setattr(random, "choice", lambda each: next(iter(each)))  # the library's pick
        with closing(KafkaLog(LogSettings(brokers=brokers))) as log:
            assert log.partitions("test-absent") == 0


def test_a_topic_that_the_broker_refuses_gets_its_reason(log, topic):
    log.create(f"{topic}.a", 1, keep_forever=False)
    with pytest.raises(InputError, match="collides with"):
        log.create(f"{topic}_a", 1, keep_forever=False)


def unsigned(seconds):
    claims = {"sub": "privdrift", "iat": time.time() - 7200, "exp": time.time() + seconds}
    parts = (json.dumps(part).encode() for part in ({"alg": "none"}, claims))
    return "".join(base64.urlsafe_b64encode(part).decode().rstrip("=") + "." for part in parts)


def test_a_token_logs_in_unless_it_has_expired(kafka_sasl, monkeypatch):
    settings = LogSettings(**kafka_sasl | {"sasl_mechanism": "OAUTHBEARER", "sasl_username": None})
    monkeypatch.setenv("PRIVDRIFT_KAFKA_PASSWORD", unsigned(3600))
    KafkaLog(settings).close()
    monkeypatch.setenv("PRIVDRIFT_KAFKA_PASSWORD", unsigned(-3600))
    with pytest.raises(InputError, match="refused the login"):
        KafkaLog(settings)


def test_tokens_come_from_the_token_url_and_are_used_again(kafka_sasl, topic, monkeypatch):
    asked = []

    class Issuer(BaseHTTPRequestHandler):
        def do_POST(self):
            asked.append(self.rfile.read(int(self.headers["Content-Length"])))
            login = base64.b64decode(self.headers["Authorization"].split()[1])
            self.send_response(200 if login == b"privdrift:sesame" else 401)
            self.end_headers()
            grant = {"access_token": unsigned(3600), "expires_in": 3600}
            self.wfile.write(json.dumps(grant).encode())

    with HTTPServer(("127.0.0.1", 0), Issuer) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        oauth = {"sasl_mechanism": "OAUTHBEARER", "sasl_scope": "kafka"}
        oauth["sasl_token_url"] = f"http://127.0.0.1:{server.server_port}/token"
        monkeypatch.setenv("PRIVDRIFT_KAFKA_PASSWORD", "sesame")
        with closing(KafkaLog(LogSettings(**kafka_sasl | oauth))) as log:
            log.create(topic, 1, keep_forever=False)
            assert log.append(topic, 0, b"a") == 0
        assert asked == [b"grant_type=client_credentials&scope=kafka"]
        monkeypatch.setenv("PRIVDRIFT_KAFKA_PASSWORD", "wrong")
        with pytest.raises(InputError, match="refused the login with 401"):
            KafkaLog(LogSettings(**kafka_sasl | oauth))
        server.shutdown()


def test_an_aws_identity_needs_neither_a_name_nor_a_password(monkeypatch):
    monkeypatch.delenv("PRIVDRIFT_KAFKA_PASSWORD", raising=False)
    settings = LogSettings(security_protocol="SASL_SSL", sasl_mechanism="AWS_MSK_IAM")
    assert connection.client_options(settings)["sasl_mechanism"] == "AWS_MSK_IAM"
    with pytest.raises(ValueError, match="needs security_protocol SASL_SSL"):
        LogSettings(sasl_mechanism="AWS_MSK_IAM")
