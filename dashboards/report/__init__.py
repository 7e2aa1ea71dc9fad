"""The HTML report."""

from .page import render as render

__all__: list[str] = []
