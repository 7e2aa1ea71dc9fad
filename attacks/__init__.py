"""Membership attacks and their statistics: arrays in, numbers out."""
