"""Models that another trainer publishes."""
