"""Real services and real data. Tests that need one skip without it, unless skips are forbidden."""

import os
import secrets
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")
_OUTSIDE = {"kafka", "kafka_sasl", "prometheus", "alertmanager", "s3", "real_data", "registry"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """With `-n`, a file's tests share a worker, and so do all files that listen at the webhook.

    A test that needs something from outside is slow, so that `make test` is quick everywhere.
    """
    listening = {item.path for item in items if "webhook" in item.fixturenames}
    for item in items:
        name = "webhook" if item.path in listening else f"{item.path.parent.name}-{item.path.stem}"
        item.add_marker(pytest.mark.xdist_group(name))
        if _OUTSIDE.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def _forget_users_modules(tmp_path_factory):
    """A module of `module:name` would otherwise answer for its namesake in a later test.

    A benchmark's would keep whatever was patched while it was imported.
    """
    path, known = list(sys.path), set(sys.modules)
    yield
    sys.path[:] = path
    scripts = (str(Path(__file__).parents[1] / name) for name in ("examples", "benchmarks"))
    places = (*scripts, str(tmp_path_factory.getbasetemp()))
    for name in sys.modules.keys() - known:
        if str(getattr(sys.modules[name], "__dict__", {}).get("__file__")).startswith(places):
            del sys.modules[name]


def _required(variable, what):
    value = os.environ.get(variable)
    if not value:
        reason = f"needs {what}: set {variable}"
        if os.environ.get("PRIVDRIFT_TEST_STRICT"):
            pytest.fail(reason)
        pytest.skip(reason)
    return value


@pytest.fixture(scope="session")
def kafka():
    """The broker's host:port."""
    return _required("PRIVDRIFT_TEST_KAFKA", "a Kafka broker (deploy/services start)")


@pytest.fixture
def kafka_sasl(monkeypatch):
    """The `[log]` settings of a listener that needs TLS and a login, with its password set."""
    what = "a Kafka broker with SASL (deploy/services start)"
    password = _required("PRIVDRIFT_TEST_KAFKA_PASSWORD", what)
    monkeypatch.setenv("PRIVDRIFT_KAFKA_PASSWORD", password)
    return {
        "brokers": _required("PRIVDRIFT_TEST_KAFKA_SASL", what),
        "security_protocol": "SASL_SSL",
        "ssl_cafile": _required("PRIVDRIFT_TEST_KAFKA_CA", what),
        "sasl_username": "privdrift",
    }


@pytest.fixture(scope="session")
def prometheus():
    """The base URL of Prometheus. `support.prometheus` registers targets and asks queries."""
    _required("PRIVDRIFT_TEST_TARGETS", "Prometheus (deploy/services start)")
    return _required("PRIVDRIFT_TEST_PROMETHEUS", "Prometheus (deploy/services start)")


@pytest.fixture(scope="session")
def alertmanager():
    """The base URL of Alertmanager."""
    return _required("PRIVDRIFT_TEST_ALERTMANAGER", "Alertmanager (deploy/services start)")


@pytest.fixture(scope="session")
def webhook():
    """The URL to which Alertmanager posts. Nothing listens there until a test does."""
    return _required("PRIVDRIFT_TEST_WEBHOOK", "Alertmanager (deploy/services start)")


@pytest.fixture(scope="session")
def real_data():
    """The folder that holds cifar100/ and the other public data sets."""
    return Path(_required("PRIVDRIFT_TEST_DATA", "the folder of real data")).resolve()


@pytest.fixture(scope="session")
def registry():
    """Leave to download packages, from wherever pip is set to."""
    _required("PRIVDRIFT_TEST_REGISTRY", "a package registry")


@pytest.fixture
def s3(monkeypatch):
    """The `[storage]` settings of an unused prefix, with credentials and a run's secret set."""
    what = "SeaweedFS (deploy/services start)"
    endpoint = _required("PRIVDRIFT_TEST_S3", what)
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    variables = {
        "AWS_ACCESS_KEY_ID": "privdrift",
        "AWS_SECRET_ACCESS_KEY": _required("PRIVDRIFT_TEST_S3_SECRET", what),
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "PRIVDRIFT_RUN_SECRET": secrets.token_hex(32),
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    return {"url": f"s3://privdrift/{secrets.token_hex(8)}", "endpoint": endpoint}
