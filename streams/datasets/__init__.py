"""Data sets that can be replayed."""
