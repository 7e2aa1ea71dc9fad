"""Pairs of records across domains, for the objectives that match them."""
