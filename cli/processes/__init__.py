"""The processes of a run or a study, and their supervision."""
