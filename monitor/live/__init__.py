"""The monitor's process, which audits snapshots as they are announced."""
