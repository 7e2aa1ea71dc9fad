"""Audits of snapshots, their history and their gauges."""

from .readings import Reading

__all__ = ["Reading"]
