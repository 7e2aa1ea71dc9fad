"""The config: its sections, how it is read, and what may change in it."""
