"""Removing a unit's records from the log and the ingest."""
