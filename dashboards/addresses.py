"""Checks of the web addresses that a user gives."""

import re
from urllib.parse import SplitResult, urlsplit

from .errors import SettingError


def web_address(url: str, what: str) -> SplitResult:
    """The parts of a plain http(s) URL. No message repeats it, since it may hold a password."""
    try:
        parts = urlsplit(url)
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        parts, sound = None, False
    if parts is None or not sound:
        raise SettingError(f"{what} is not a web address. Give http(s)://HOST[:PORT][/PATH].")
    if "@" in parts.netloc:
        raise SettingError(f"{what} holds a user name or a password. Leave them out.")
    # Prometheus would read braces as a template, and a rule's link brings its own fragment.
    if found := re.search(r"[\s{}#\\\x00-\x1f\x7f]", url):
        raise SettingError(f"{what} holds {found[0]!r}. Leave it out, or percent-encode it.")
    return parts
