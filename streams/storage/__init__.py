"""Bytes that survive a crash: on disk, in SQLite and in a bucket."""
