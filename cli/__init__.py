"""The command line. It has no Python API."""
