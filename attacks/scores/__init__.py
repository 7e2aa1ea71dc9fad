"""Membership attacks: evidence in, scores out."""
