"""How Flower's programs are started, so that none of them reaches out."""

import os
import sysconfig
from pathlib import Path

from ....streams.run.folder import RunFolder

LOOPBACK = "loopback"
"""The name of the connection to a run's own SuperLink."""
JOB = "flower"
"""What the process that keeps that SuperLink claims."""


def environment(home: Path | None) -> dict[str, str]:
    """Without a `home`, the user's own Flower settings apply."""
    variables = dict(os.environ)
    if home is not None:
        variables = {name: v for name, v in variables.items() if not name.startswith("FLWR_")}
        # At its usual level a SuperLink logs every poll.
        variables |= {"FLWR_HOME": str(home), "FLWR_LOG_LEVEL": "WARNING"}
        variables |= {
            name: ",".join(filter(None, (os.getenv("no_proxy", os.getenv(name)), "127.0.0.1")))
            for name in ("no_proxy", "NO_PROXY")
        }
    return variables | {
        # Flower starts its other programs by name, also from an environment that is not active.
        "PATH": os.pathsep.join((sysconfig.get_path("scripts"), *os.get_exec_path())),
        "FLWR_TELEMETRY_ENABLED": "0",
        "FLWR_DISABLE_UPDATE_CHECK": "1",
        "FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION": "1",
    }


def connection_file(folder: RunFolder) -> Path:
    """Its folder is Flower's home, and holds the logs."""
    return folder.path.absolute() / "flower" / "config.toml"
