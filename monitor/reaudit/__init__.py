"""Stored snapshots, audited again."""
