"""Files of scores: reading, writing and auditing them."""
