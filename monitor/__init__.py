"""Audits of snapshots, their history and their gauges."""

from .readings import Findings, Reading
from .scene import Scene

__all__ = ["Findings", "Reading", "Scene"]
