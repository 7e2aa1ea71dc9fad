"""A run's identity, keys and locks."""
