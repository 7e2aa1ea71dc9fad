"""Measurements of one snapshot. Each reports its own success, so one fault hides nothing else."""

from ...streams.errors import InputError
from ...streams.registry import resolve
from ..scene import Probe

PROBES = {"accuracy": f"{__name__}.accuracy:accuracy"}
"""Those that need nothing but the scene. They run at every audit, as the user's own do."""


def load_probes(own: tuple[str, ...]) -> dict[str, Probe]:
    probes = {name: resolve(name, PROBES, "probe") for name in (*PROBES, *own)}
    for name, probe in probes.items():
        if not callable(probe):
            raise InputError(f"the probe {name!r} must be a function of (scene, findings).")
    return probes
