"""A run's own topics: what is sent on them, and how they are read."""
