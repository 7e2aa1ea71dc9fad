"""Which records are audited."""
