"""Models, the learners that train them, and their snapshots."""
