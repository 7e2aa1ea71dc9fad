"""Runs one measurement so that its fault hides nothing else."""

import logging
import time
from collections.abc import Callable

from ..streams.errors import Outage
from .readings import Findings

_log = logging.getLogger(__name__)


def isolated(name: str, findings: Findings, measure: Callable[[], object]) -> bool:
    """If it fails, none of its readings stay, and the audit says why.

    An outage stops the whole audit instead, so that a restart makes it with every reading.
    """
    readings, alerts = len(findings.readings), len(findings.alerts)
    try:
        measure()
    except Outage:
        raise
    except Exception as error:
        _log.debug("probe %s failed", name, exc_info=True)
        del findings.readings[readings:], findings.alerts[alerts:]
        findings.warnings.append(f"The probe {name} failed: {type(error).__name__}: {error}")
        return False
    return True


def attempt(name: str, findings: Findings, measure: Callable[[], object]) -> bool:
    """As `isolated`, with readings of its success and its duration."""
    start = time.perf_counter()
    succeeded = isolated(name, findings, measure)
    findings.add("probe_success", {"probe": name}, succeeded)
    findings.add("probe_duration_seconds", {"probe": name}, time.perf_counter() - start)
    return succeeded
