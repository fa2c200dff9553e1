"""The aliases that replace values. They are numbered in order, so a guess cannot be confirmed."""

import base64
import hashlib
import re
from collections.abc import Iterable
from datetime import datetime

from vance_inspect.protocol import jsontext
from vance_inspect.protocol.catalog import lookup
from vance_inspect.protocol.error_codes import causes_in
from vance_inspect.protocol.handshake import PROFILE, claims_of
from vance_inspect.protocol.payloads.base import decode_base64, is_url
from vance_inspect.recording.tokens import REDACTED, TAGGED

PADDING = "~"
_KEEPS_LENGTH = 64
"""A longer text keeps its length, since some bugs depend on size."""
_LONGEST_PATH = 256

_GENERATED = re.compile(
    r"(sess_|replay-(setup|retry|ping)-)?([0-9a-f]{32}|[0-9a-f]{24}|[0-9a-f]{8})"
    r"|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    r"|(r|ct|dt|req|pause|replay-(setup|retry|ping))[-_]?\d{1,13}",
    re.ASCII,
)
_TYPE_AND_COUNTER = re.compile(r"(.{1,80}?)[-_]?\d{1,13}", re.ASCII)
_NUMERAL = re.compile(r"-?\d{1,20}(\.\d{1,20})?", re.ASCII)
_DIGITS = re.compile(r"\d{1,13}", re.ASCII)
_SEPARATOR = re.compile(r"(/|\\|\.\.)")
SHA256 = re.compile(r"[0-9a-fA-F]{64}")
_JWT = re.compile(r"eyJ[\w-]*+\.[\w-]++\.[\w-]*+", re.ASCII)
_LABELS = r"[\dA-Za-z-]++(?:\.[\dA-Za-z-]++)*+"
_VERSION = re.compile(rf"(v?\d{{1,9}}(?:\.\d{{1,9}}){{0,3}})(-{_LABELS})?(\+{_LABELS})?", re.ASCII)
_STAGE = re.compile(r"-(SNAPSHOT|dev|alpha|beta|rc|RC)(\.?\d{1,3})?", re.ASCII)
_TIME = re.compile(r"[\d:.,+TWZ -]+", re.ASCII)
_MENTION = re.compile(r"@ai\b(?<!\S@ai)")
_EXCEPTION = re.compile(
    r"(?<![\w.$'\"`/-])((?:[a-z][a-z\d]*+\.)*+)([A-Z][A-Za-z\d$]{1,60}(?:Exception|Error))(?![\w-]|\.\w)"
)
"""Not in quotes, where the Brain repeats what it was sent."""
_PUBLIC_PACKAGE = re.compile(
    r"(?:javax?|jakarta|de\.mhus|org\.(?:springframework|apache|bson|graalvm)|com\.(?:fasterxml|mongodb)"
    r"|tools\.jackson|dev\.langchain4j|io\.(?:netty|jsonwebtoken|lettuce)|reactor)\."
)
_PROFILES = ("foot", "web", "mobile", "daemon")


class Aliases:
    """Each method takes a value of one kind, and returns what may be shown in its place."""

    def __init__(self, staying: Iterable[str] = (), names: set[str] | None = None) -> None:
        """The values in `staying` are not replaced. `names` gets each name, id and path."""
        self._numbers: dict[bytes, int] = {}
        self._ids = set(staying)
        self._names = names
        self._numerals: dict[float, int] = {}

    def text(self, value: str) -> str:
        """Free text. A hash, token, URL, mention or path is replaced by another of its form."""
        if not value or value.isspace() or value == REDACTED or value in self._ids:
            return value
        if TAGGED.fullmatch(value):
            return value
        if SHA256.fullmatch(value):
            return hashlib.sha256(self._word(value).encode()).hexdigest()
        if _JWT.fullmatch(value) and (claims := claims_of(value)) is not None:
            return self._token(value, claims)
        if "://" in value[:40] and not re.search(r"\s", value) and is_url(value):
            return f"https://{self._word(value)}.invalid/"
        if _MENTION.search(value):  # In a shared session, only that starts a turn.
            word = f"@ai {self._word(value)}"
        elif len(value) <= _LONGEST_PATH and "\n" not in value and _SEPARATOR.search(value):
            return self.path(value)
        else:
            word = self._word(value)
        return word.ljust(len(value), PADDING) if len(value) > _KEEPS_LENGTH else word

    def error(self, value: str) -> str:
        """The Brain's text for a failure. Its exceptions' classes stay, and what the rules read."""
        causes = (f"[{cause}]" for cause in causes_in(value))
        return " ".join([*exception_classes(value), *causes, self.text(value)])

    def name(self, value: str) -> str:
        """One word, for a place where a slash would change the meaning."""
        self.note(value)
        plain = value in self._ids or not _SEPARATOR.search(value)
        return self.text(value) if plain else self._word(value)

    def number(self, value: float) -> float:
        alias = self._numerals.setdefault(value, len(self._numerals) + 1) if value else 0
        return alias + 0.5 if isinstance(value, float) else alias

    def id(self, value: str) -> str:
        """A generated id stays, unless the same value has already been replaced as content."""
        if _NUMERAL.fullmatch(value):  # It may answer an id that was sent as a number.
            return value
        self.note(value)
        counted = _TYPE_AND_COUNTER.fullmatch(value)
        generated = _GENERATED.fullmatch(value) or (counted and lookup("session", counted[1]))
        if generated and _digest(value) not in self._numbers:
            self._ids.add(value)
        return self.text(value)

    def path(self, value: str) -> str:
        """Step by step, so that a folder still holds its files."""
        steps = _SEPARATOR.split(value)
        steps[::2] = map(self.text, steps[::2])
        return "".join(steps)

    def file(self, value: str) -> str:
        """A path that other frames refer to."""
        for step in _SEPARATOR.split(value)[::2]:
            self.note(step)
        return self.path(value)

    def link(self, value: str) -> str:
        alias = self.text(value)
        return f"https://{self._word(value)}.invalid/" if is_url(value) else alias

    def digits(self, value: str) -> str:
        """A number that was sent as a string stays, since the Brain can read it."""
        return value if _DIGITS.fullmatch(value) else self.text(value)

    def time(self, value: str) -> str:
        try:
            time = datetime.fromisoformat(value)
        except ValueError:
            return self.digits(value)
        return value if _TIME.fullmatch(value) else time.isoformat()

    def version(self, value: str) -> str:
        """Its numbers stay. A label may name a branch, a host or a customer."""
        match = _VERSION.fullmatch(value.strip())
        if match is None:
            return self.text(value.strip())
        labels = (
            label if _STAGE.fullmatch(label) else label[0] + self._word(label)
            for label in filter(None, match.groups()[1:])
        )
        return match[1] + "".join(labels)

    def profile(self, value: str) -> str:
        value = value.strip()
        self.note(value)
        if not value or value.lower() in _PROFILES or value in self._ids:
            return value
        return self._word(value) if PROFILE.fullmatch(value) else self._word(value).upper()

    def base64(self, value: str) -> str:
        if value == REDACTED:
            return value
        content = decode_base64(value)
        if content is None:
            return self._word(value)  # Its hyphen makes it invalid base64 too.
        return base64.b64encode(self.filler(content)).decode()

    def filler(self, content: bytes) -> bytes:
        """As many bytes. Different content gives different ones, as far as the length allows."""
        word = b"%d scrubbed\n" % self._count(hashlib.blake2b(content, digest_size=12).digest())
        return (word * (len(content) // len(word) + 1))[: len(content)]

    def _token(self, token: str, claims: dict[str, object]) -> str:
        """Only the claims that the Brain reads are left, and two tokens differ in `jti`."""
        kept: dict[str, object] = {}
        for name in ("sub", "tid"):
            if (claim := claims.get(name)) is not None:
                kept[name] = self.name(claim) if isinstance(claim, str) else 0
        if claims.get("tt") in ("access", "refresh"):
            kept["tt"] = claims["tt"]
        for name in ("iat", "nbf", "exp"):
            time = claims.get(name)
            if isinstance(time, int | float) and abs(time) < 1e15:
                kept[name] = time
        parts = ({"alg": "scrubbed"}, kept | {"jti": self._word(token)})
        encoded = (base64.urlsafe_b64encode(jsontext.dumps(part).encode()) for part in parts)
        return ".".join([*(part.decode().rstrip("=") for part in encoded), REDACTED])

    def note(self, name: str) -> None:
        """Add it to `names`, if those are being collected."""
        if self._names is not None:
            self._names.add(name)

    def _word(self, value: str) -> str:
        return f"scrubbed-{self._count(_digest(value))}"

    def _count(self, digest: bytes) -> int:
        return self._numbers.setdefault(digest, len(self._numbers) + 1)


def exception_classes(text: str) -> list[str]:
    """The first few. A package may name a customer, so only those of Vancetope's stack stay."""
    found = _EXCEPTION.findall(text[:100_000])
    names = (package + name if _PUBLIC_PACKAGE.match(package) else name for package, name in found)
    return list(dict.fromkeys(names))[:5]


def _digest(value: str) -> bytes:
    return hashlib.blake2b(value.encode(errors="surrogatepass"), digest_size=12).digest()
