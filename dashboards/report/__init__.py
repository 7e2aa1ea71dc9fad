"""The HTML report."""

from .page import render as render
