"""Audits of a way of training, over folds, and comparisons of several."""
