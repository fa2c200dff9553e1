"""Removes credentials from a command's arguments and output."""

import os
from collections.abc import Iterable, Sequence
from itertools import pairwise

from vance_inspect.proxy.settings import Settings
from vance_inspect.recording.redaction import Redactor
from vance_inspect.recording.redaction.echoes import Echoes
from vance_inspect.recording.redaction.names import is_secret
from vance_inspect.recording.tokens import REDACTED

_SHORTEST_SECRET = 6
"""A shorter value would also match ordinary words."""


class Mask:
    """Redacts as a recording does, and also removes secrets from the arguments and environment."""

    def __init__(self, settings: Settings, argv: Sequence[str]) -> None:
        self._redactor = Redactor(settings.redact)
        arguments = [word.partition("=")[::2] for word in argv]
        arguments += [(flag, value) for flag, value in pairwise(argv) if _is_option(flag, value)]
        self._arguments = _secrets(arguments)
        given = self._arguments | _secrets(os.environ.items())
        long = [value for value in given if len(value) >= _SHORTEST_SECRET]
        self._own, self._gateway = Echoes(long), settings.gateway.echoes

    def text(self, text: str) -> str:
        return self._redactor.text(self._own.without(self._gateway.without(text)))

    def word(self, word: str) -> str:
        return REDACTED if word in self._arguments else self.text(word)


def _secrets(named: Iterable[tuple[str, str]]) -> set[str]:
    return {value for name, value in named if value and is_secret(name, value)}


def _is_option(flag: str, value: str) -> bool:
    return flag.startswith("-") and not value.startswith("--")
