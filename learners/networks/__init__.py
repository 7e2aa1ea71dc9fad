"""Building a torch model, and asking it for scores."""
