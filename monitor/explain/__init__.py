"""Who leaks in an audited model, probably why, and what to try."""
