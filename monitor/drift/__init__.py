"""Concept, label and data drift."""
