"""A run folder as the commands open, serve and close it."""
