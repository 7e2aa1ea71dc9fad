"""From a topic of the user's own to a run's records topic, and to a copy without holdouts."""
