"""Gradient descent on one window after another."""
