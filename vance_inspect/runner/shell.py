"""Commands as text that is safe to print and to paste into a shell."""

import os
import shlex
from collections.abc import Callable, Iterable

from vance_inspect.protocol.text import visible
from vance_inspect.proxy.faults.fault import Fault


def command_line(words: Iterable[str]) -> str:
    return " ".join(map(_quoted, words))


def flag_words(fault: Fault) -> list[str]:
    return [f"--{fault.action}", *filter(None, [fault.argument]), fault.filter]


def as_flag(fault: Fault, redact: Callable[[str], str] = str) -> str:
    return command_line(map(redact, flag_words(fault)))


def _quoted(word: str) -> str:
    """A word with control characters gets the `$'…'` form, in which they can be spelt out."""
    if visible(word) == word:
        return shlex.quote(word)
    named = {"\n": "\\n", "\t": "\\t", "'": "\\'", "\\": "\\\\"}

    def spelt(character: str) -> str:
        if visible(character) == character:
            return character
        return "".join(f"\\{byte:03o}" for byte in os.fsencode(character))

    return "$'" + "".join(named.get(character) or spelt(character) for character in word) + "'"
