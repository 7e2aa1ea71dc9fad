"""Real services and real data. Tests that need one skip without it, unless skips are forbidden."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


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


@pytest.fixture(scope="session")
def prometheus():
    """The base URL of Prometheus."""
    return _required("PRIVDRIFT_TEST_PROMETHEUS", "Prometheus (deploy/services start)")


@pytest.fixture(scope="session")
def real_data():
    """The folder that holds cifar100/ and the other public data sets."""
    return Path(_required("PRIVDRIFT_TEST_DATA", "the folder of real data")).resolve()
