import os
import shutil
import subprocess

import pytest


@pytest.fixture(scope="session")
def promtool():
    """Runs promtool, requires it to succeed, and returns what it printed."""
    if shutil.which("promtool") is None:
        refuse = pytest.fail if os.environ.get("PRIVDRIFT_TEST_STRICT") else pytest.skip
        refuse("needs promtool (deploy/services fetch)")

    def run(*arguments, text=None):
        done = subprocess.run(["promtool", *arguments], input=text, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run
