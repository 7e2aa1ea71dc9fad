"""Storing snapshots, and going on from them."""
