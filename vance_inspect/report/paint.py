"""Colour for terminals. No information is given by colour alone."""

from collections.abc import Callable

Paint = Callable[[str, str], str]
"""Takes a role, such as a level, and the text."""

_CODES = {
    "error": "1;31",
    "warning": "1;33",
    "drift": "35",
    "note": "36",
    "client": "32",
    "brain": "34",
    "proxy": "1;35",
    "strong": "1",
    "faint": "2",
}


def plain(role: str, text: str) -> str:
    return text


def coloured(role: str, text: str) -> str:
    return f"\x1b[{_CODES[role]}m{text}\x1b[0m" if role in _CODES and text else text
