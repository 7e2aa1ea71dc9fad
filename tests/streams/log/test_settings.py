import subprocess
import sys

import pytest
from pydantic import ValidationError

from privdrift.streams.log.settings import LogSettings


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"brokers": ""}, "host:port"),
        ({"brokers": "http://localhost:9092"}, "host:port"),
        ({"brokers": "localhost:70000"}, "host:port"),
        ({"prefix": "my run"}, "topic prefix"),
        ({"prefix": "a" * 201}, "topic prefix"),
        ({"prefix": "__consumer"}, "topic prefix"),
        ({"partitions": 0}, "greater than or equal to 1"),
        ({"ssl_cafile": "ca.pem"}, "need security_protocol SSL"),
        ({"security_protocol": "SSL", "ssl_keyfile": "key.pem"}, "needs ssl_certfile"),
        ({"sasl_username": "reader"}, "needs security_protocol SASL"),
        ({"security_protocol": "SASL_SSL"}, "needs sasl_username"),
    ],
)
def test_a_bad_setting_is_refused_with_its_remedy(values, message):
    with pytest.raises(ValidationError, match=message):
        LogSettings(**values)


@pytest.mark.parametrize("brokers", ["a:1, [::1]:2,b", ["a:1", "[::1]:2", "b"]])
def test_brokers_may_be_text_or_a_list(brokers):
    assert LogSettings(brokers=brokers).brokers == "a:1,[::1]:2,b"


@pytest.mark.parametrize("values", [{"sasl_password": "hunter2"}, {"brokers": "me:hunter2@a:1"}])
def test_a_password_in_the_settings_is_refused_and_not_repeated(values):
    with pytest.raises(ValidationError) as caught:
        LogSettings(**values)
    assert "hunter2" not in str(caught.value)


def test_the_embedded_log_does_not_import_kafka(tmp_path):
    script = (
        "import sys, pathlib; from privdrift.streams.run.run import *;"
        "open_log(LogSettings(), pathlib.Path(sys.argv[1])); sys.exit('kafka' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
    assert (tmp_path / "log.sqlite").exists()
