"""Models, training and snapshots. Importing the package itself does not import torch."""
