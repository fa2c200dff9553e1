"""The word that replaces a secret, and taking the signature off a JWT.

Without its signature a JWT cannot be used, but still shows its user and its expiry.
"""

import re

REDACTED = "REDACTED"
TAGGED = re.compile(rf"{REDACTED}-[g-z]{{10}}")
"""What `--redact` puts in the place of an id, a name or a token."""

# Header and claims are base64 of JSON objects, which spares `keyJson.field.name`. The second
# half is optional so that a long run of "eyJ" is consumed once, not searched from each of them.
JWT = re.compile(r"(eyJ[\w-]*+)(?:(\.e[wy3][\w-]++\.)(?P<secret>[\w-]++))?", re.ASCII)
_WHOLE_JWT = re.compile(rf'"?eyJ[\w-]*\.[\w-]+\.{REDACTED}"?', re.ASCII)


def without_signatures(text: str) -> str:
    if "eyJ" not in text:
        return text
    return JWT.sub(lambda jwt: jwt[1] + jwt[2] + REDACTED if jwt[2] else jwt[0], text)


def redact_value(value: str) -> str:
    """What may stay of a value that is known to be a secret: a JWT's claims, or a blank."""
    kept = without_signatures(value)
    is_safe = not value.strip() or _WHOLE_JWT.fullmatch(kept) or TAGGED.fullmatch(kept)
    return kept if is_safe else REDACTED
