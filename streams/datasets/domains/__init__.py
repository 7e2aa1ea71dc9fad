"""Data sets with source and target domains."""
