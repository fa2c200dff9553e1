"""Finding the signatures of JWTs in any text, also when a stream splits one across chunks."""

import re

from vance_inspect.protocol import jsontext
from vance_inspect.protocol.envelope import decode

REDACTED = "REDACTED"

# Header and claims are base64 of JSON objects, which spares `keyJson.field.name`. The second
# half is optional so that a long run of "eyJ" is consumed once, not searched from each of them.
_JWT = re.compile(r"(eyJ[\w-]*+)(?:(\.e[wy3][\w-]++\.)[\w-]++)?", re.ASCII)
_CHUNK = re.compile(r'("chunk"\s*:\s*")([\w.-]*)', re.ASCII)
_CLAIMS = re.compile(r"\.eyJ[\w-]{16,}+\.", re.ASCII)
_TOKEN_CHARACTERS = re.compile(r"[\w.-]*", re.ASCII)
_MAY_BEGIN = re.compile(r"(^|\W)ey?$")
# It looks back from each quote, as those are few.
_ENDS_IN_EY = re.compile(r'"(?<=[ey]")(?:(?<=\We")|(?<=\Wey")|(?<=\\[nrt]e")|(?<=\\[nrt]ey"))')
_MAX_TOKEN = 8192
_MAX_STREAMS = 1000


def without_signatures(text: str) -> str:
    if "eyJ" not in text:
        return text
    return _JWT.sub(lambda jwt: jwt[1] + jwt[2] + REDACTED if jwt[2] else jwt[0], text)


class ChunkedTokens:
    """A model that repeats a token sends it a few characters at a time: no frame holds it all."""

    def __init__(self) -> None:
        self._tails: dict[tuple[int, str | None, str | None], str] = {}
        """By stream: the possible start of a token with which its last chunk ended."""

    def may_be_split(self, text: str) -> bool:
        """A quick test for a token that goes on here, or begins with the last letters."""
        start = text.rfind('"chunk"')
        return start >= 0 and (len(self._tails) > 0 or _ENDS_IN_EY.search(text, start) is not None)

    def redact(self, connection: int, text: str) -> str:
        if '"chunk"' not in text:
            return text
        message = decode(text)
        chunk = message.text("chunk")
        if chunk is None:
            return text
        stream = (connection, message.type, message.text("thinkProcessId"))
        tail = self._tails.pop(stream, "")
        ending = _run((tail + chunk)[: -_MAX_TOKEN - 1 : -1])[::-1]
        if "eyJ" in ending or _MAY_BEGIN.search(ending[-3:]):
            self._tails[stream] = ending
            if len(self._tails) > _MAX_STREAMS:
                del self._tails[next(iter(self._tails))]
        head = _run(chunk)
        claims = _CLAIMS.search(tail + head) if tail else None
        if claims is None:
            return text
        start = max(claims.end() - len(tail), 0)
        if start == len(head) or (head[start] == "." and not head[start + 1 :]):
            return text
        if (field := _CHUNK.search(text)) and field[2] == head:
            return text[: field.start(2) + start] + REDACTED + text[field.end() :]
        message.data["chunk"] = head[:start] + REDACTED + chunk[len(head) :]
        return jsontext.dumps(message.root)


def _run(text: str) -> str:
    match = _TOKEN_CHARACTERS.match(text)
    return match[0] if match else ""
