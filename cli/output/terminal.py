"""The two output channels: results on standard output, everything else on standard error."""

from rich.console import Console

# Markup and emoji codes are off so that users' names are printed as they are.
results = Console(markup=False, emoji=False, highlight=False)
messages = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def printable(text: str) -> str:
    """Escape control characters, which could otherwise move the cursor or forge a line."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
