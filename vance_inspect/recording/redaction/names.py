"""Deciding by its name and its form whether a value is a credential."""

import re
from functools import lru_cache
from typing import Literal

Certainty = Literal["certain", "likely"] | None

_CERTAIN = re.compile(
    r"(?:pass(?:word|wd|phrase)s?|password[-_]?(?:hash|confirm(?:ation)?)|password[12]|secrets?"
    r"|secret[-_]?(?:value|key[-_]?base)|client-key-data"
    r"|(?:api|access|account|private|secret|signing|subscription|encryption|master|license"
    r"|anthropic|claude|openai|gemini|mistral|openrouter|cohere|groq|deepseek|stripe)[-_. ]?keys?"
    r"|(?:access|refresh|auth|api|bearer|session|bot|private)[-_. ]?token)\Z",
    re.IGNORECASE,
)
# These also name a lexer's token, a working directory or the mode of a fetch.
_LIKELY = re.compile(
    r"(?:(?<!page)(?<!page_)(?<!next)(?<!next_)token|pwd|jwt|cookie|credentials?|authorization"
    r"|(?<![a-z])(?<![a-z] )pass|(?-i:(?<=[a-z])Pass))\Z",
    re.IGNORECASE,
)
NAME_ENDINGS = (
    r"word|ords|sswd|rase|ases|hash|firm|cret|rets|[\w. -]key|keys|oken|.pwd|.jwt|okie|tial|ials"
    "|pass|ord1|ord2"
)
"""The last four characters of most of those names."""
LONG_ENDINGS = "zation|mation|[t_-]value|y.base|eybase|y-data"
"""The last six of the others, whose last four are common."""
PLAIN_WORD = r" ?[A-Z]?[a-z]{1,14}|[\d.]{1,12}"
"""Values that are not credentials under an ambiguous name such as `token`."""

_PLACEHOLDER = re.compile(
    r"\$\{?[A-Z_][A-Z\d_]*+\}?|\$\{[\w.:-]++\}|\$\(.*|\$?\{\{[^{}]*+\}\}|vault:[\w.-]++"
    r"|\{[a-z_.]*+\}|<[\w -]++>|%s(?:%n)?|[*.…•]++|(?i:your[-_][a-z_-]++)"
)
_ORDINARY = re.compile(
    rf"{PLAIN_WORD}|same-origin|[\d.]{{1,12}}m?s|(?:[/~<]|[A-Z]:\\).*|.{{0,3}}", re.DOTALL
)


def is_placeholder(value: str) -> bool:
    """Whether it is a placeholder: `$TOKEN`, `{{secret:db}}`, `<password>` or `***`."""
    return _PLACEHOLDER.fullmatch(value) is not None


@lru_cache(maxsize=4096)
def _certainty(ending: str) -> Certainty:
    if _CERTAIN.search(ending):
        return "certain"
    return "likely" if _LIKELY.search(ending) else None


def certainty(name: str) -> Certainty:
    """How sure it is that what stands under this name is a credential."""
    return _certainty(name[-24:])


def names_a_secret(name: str) -> bool:
    """Whether a variable or header of this name, or a setting of this type, is secret."""
    return (
        certainty(name) == "certain"
        or name.endswith(("_TOKEN", "-Token", "_PASS", "HIDDEN"))
        or name.lower() in ("authorization", "cookie", "bearer")
    )


def is_secret(name: str, value: str) -> bool:
    """Whether this string under this name is a credential."""
    level = certainty(name)
    if level is None or is_placeholder(value):
        return False
    if level == "certain":
        return True
    return not _ORDINARY.fullmatch(value) and not re.match(r"(?:[A-Za-z]+,? ){2}", value)
