"""Privacy alerts and the verdict."""
