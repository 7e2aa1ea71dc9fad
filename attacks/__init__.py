"""Membership attacks and their statistics: arrays in, numbers out."""

from .audit import ScoreAudit, audit_scores
from .estimate import Estimate
from .evidence import Attack, Evidence

__all__ = ["Attack", "Estimate", "Evidence", "ScoreAudit", "audit_scores"]
