import socket
import subprocess
import sys
import traceback
import uuid
from contextlib import closing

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
