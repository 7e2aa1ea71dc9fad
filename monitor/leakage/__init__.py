"""From an attack's scores to readings."""
