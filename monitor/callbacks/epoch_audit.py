"""What the callbacks share."""

from typing import Any

import torch.distributed

from ...streams.errors import InputError, RunError
from ..alerts.kinds import PRIVACY_KINDS
from ..api.monitor import Monitor
from ..readings import Findings


class EpochAudit:
    def __init__(
        self, monitor: Monitor | None, *, reference: Any = None, stop: bool = False
    ) -> None:
        """Audit the model after each epoch.

        Args:
            monitor: It has observed the records. Among several processes, only the first needs one.
            reference: As for `Monitor.audit`.
            stop: Whether a privacy alert ends the training.
        """
        self._monitor, self._reference, self._stop = monitor, reference, stop
        self.findings: Findings | None = None
        """Of the last audit."""

    def _audit(self, model: Any) -> bool:
        """Whether to stop. Every process calls it, and gets the first one's answer or fault."""
        shared = torch.distributed.is_available() and torch.distributed.is_initialized()
        outcome: list[Any] = [None, "it was interrupted"]
        try:
            if not shared or torch.distributed.get_rank() == 0:
                if self._monitor is None:
                    raise InputError("the callback of the first process needs a Monitor.")
                outcome = [self._monitor.audit(model, reference=self._reference), None]
        except Exception as error:
            outcome[1] = str(error)
            raise
        finally:
            if shared:
                torch.distributed.broadcast_object_list(outcome)
        findings, fault = outcome
        if findings is None:
            raise RunError(f"the audit failed in the first process: {fault}")
        self.findings = findings
        return self._stop and any(alert.kind in PRIVACY_KINDS for alert in findings.alerts)
