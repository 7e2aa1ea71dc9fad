"""Probes: a model and the audit pool in, readings out."""
