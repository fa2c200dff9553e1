"""Finding the credentials in free text that cannot be mistaken for anything else."""

import re
from base64 import b64decode
from collections.abc import Iterable, Iterator

from vance_inspect.recording.tokens import JWT, REDACTED, redact_value

Span = tuple[int, int]

# By their public prefixes: what a key begins with, and the least number of characters after that.
_KEY_FORMATS = {
    "sk-": 20,  # OpenAI, Anthropic, OpenRouter, DeepSeek
    "xai-": 20,
    "pplx-": 20,
    "nvapi-": 20,
    "tvly-": 20,
    "gsk_": 20,  # Groq
    "hf_": 30,
    "r8_": 30,  # Replicate
    "gh[pousr]_": 20,
    "github_pat_": 20,
    "gl(?:pat|ptt|oas|dt|rt)-": 20,  # GitLab
    "ATATT": 20,  # Atlassian
    "ATBB": 20,  # Bitbucket
    "npm_": 36,
    "pypi-": 50,
    "dckr_pat_": 20,
    "A[KS]IA": 16,  # AWS
    "AIza": 30,  # Google
    "GOCSPX-": 20,
    r"ya29\.": 20,
    "do[opr]_v1_": 40,  # DigitalOcean
    "[sr]k_(?:live|test)_": 16,  # Stripe
    "whsec_": 20,
    r"SG\.[\w-]{22}\.": 20,  # SendGrid
    r"xox[abeprs]-": 10,  # Slack
    "xapp-": 20,
    r"\d{8,10}:AA": 30,  # Telegram
}
_CHAT_HOOKS = (
    r"hooks\.slack\.com/(?:services|workflows|triggers)/|discord(?:app)?\.com/api/webhooks/"
)

_SECRET_NAME = (
    r"pass(?:word|wd|phrase)s?|secrets?|credentials?|authorization"
    r"|(?:api|access|account|private|secret|signing|subscription|encryption)[-_. ]?keys?"
    r"|(?:access|refresh|auth|api|bearer|session|bot)[-_.]?token"
)
_LIKELY_NAME = r"(?<!page)(?<!page_)(?<!next)(?<!next_)token|pwd|jwt|cookie"
_IS_SECRET = re.compile(rf"(?:{_SECRET_NAME})\Z", re.IGNORECASE)
_IS_LIKELY = re.compile(rf"(?:{_LIKELY_NAME})\Z", re.IGNORECASE)
_OPAQUE = re.compile(r"(?![/~<])(?:\S{8,}|\S+=\S+;.*)")
_REFERENCE = re.compile(r"\$\{?[A-Z_]+\}?|\{\{[^{}]*\}\}")

_ENDINGS = "(?i:word|ords|sswd|rase|cret|rets|tial|ials|.key|keys|oken|.pwd|.jwt|okie|tion)"
HINT = re.compile(
    # Each alternative begins with a character that is rare in prose, and looks back from it.
    r"-(?:(?<=sk-)|(?<=xai-)|(?<=plx-|api-|vly-|pat-|ptt-|oas-|ldt-|lrt-|ypi-|SPX-|app-)"
    r"|(?<=xox.-)|-BEGIN)"
    r"|_(?:(?<=hf_|r8_|sk_|rk_|v1_)|(?<=gh._|pat_|npm_|sec_))"
    r"|J(?<=eyJ)|A(?:[KS]IA|Iza|TATT|TBB|A(?<=\d:AA))|B(?:earer|asic|EARER)|SG\.|9(?<=ya29)"
    r"|/(?:(?<=:/)|(?<=:\\/)|(?<=slack\.com/|/webhooks/))|\\u00[2-7]"
    + "".join(
        rf"|{sign}(?:(?<={_ENDINGS}.)|(?<={_ENDINGS}[\"'\s].)|(?<={_ENDINGS}[\\\"']\W.)"
        r"|(?<=\\\\\".)|(?<=\s\s.)|(?<=value\".)|(?<=value\\\".))"
        for sign in ":="
    )
)
"""A quick test that every text with a credential passes, also as a string inside JSON."""


def _patterns(unfinished: bool) -> list[re.Pattern[str]]:
    """With `unfinished`, the text may go on, so the beginning of a key at its end counts too."""

    def length(characters: str, least: int) -> str:
        return rf"(?:{characters}{{{least},}}+" + (rf"|{characters}++\Z)" if unfinished else ")")

    random = r"(?=[\w-]{0,40}[A-Z\d]|[a-z]{20})"  # Unlike sk-learn-is-a-python-library.
    keys = "|".join(start + random + length(r"[\w-]", n) for start, n in _KEY_FORMATS.items())
    token, value = r"[\w.~+/=-]", r"[^\s\"'`\\,;&<>(){}\[\]]"
    sources = [
        rf"(?<![A-Za-z\d])(?<![a-z]-)(?P<secret>{keys})",
        rf"(?:{_CHAT_HOOKS})(?P<secret>[\w/-]++)",
        r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[nr])*+"
        r"(?P<secret>(?:(?:\s|\\[nr])*+(?:(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]*+"
        r"|[A-Za-z\d+/=]{16,}+|[A-Za-z\d+/=]++(?=(?:\s|\\[nr])*+(?:-----END|=|-*+E?N?\Z))))++)",
        rf"(?i:authorization[\"']?\s?[:=]\s?[\"']?(?:bearer|basic|token) +)"
        rf"(?!(?:token|header|auth\w*|scheme|credentials)\b(?!-))(?P<secret>{token}++)",
        rf"\b(?:Bearer|BEARER) +(?={token}{{0,40}}\d|[\w-]{{0,40}}[a-z_-][A-Z]|\w{{20}})"
        rf"(?P<secret>{length(token, 8)})",
        r"\bBasic +(?P<basic>(?P<secret>[A-Za-z\d+/]{4,}+={0,2}))",
        r"://[^\s/?#:@\"]*+:(?![$<{])(?P<secret>[^\s/?#@\"]++(?:@[^\s/?#@\"]++(?=@))*+)(?=@)",
        rf"(?i:[?&][\w.-]{{0,30}}(?:{_SECRET_NAME}|{_LIKELY_NAME}))=(?!\$)"
        rf"(?P<secret>(?:(?!#){value})++)",
        rf"(?i:{_SECRET_NAME})\"\s*+:\s*+\"(?P<secret>(?:[^\"\\\n]|\\.)++)",
        # In YAML, a shell or code. The digit tells a value from a type or a variable.
        rf"(?i:{_SECRET_NAME}|{_LIKELY_NAME})(?:[\"']?: ?[\"']?|=[\"']?| = [\"'])(?![$/~])"
        rf"(?={value}{{0,60}}\d)(?P<secret>{length(value, 6)})(?![(\[])",
        rf"(?:PASSWORD|SECRET|_TOKEN|(?:API|ACCESS|SECRET)_KEY)=[\"']?(?!\$)(?P<secret>{value}++)",
    ]
    return [re.compile(source, re.ASCII) for source in sources]


_PATTERNS = {False: _patterns(unfinished=False), True: _patterns(unfinished=True)}


def is_secret(name: str, value: str | None = None) -> bool:
    """Whether a map holds a credential under this key. `value` is given if it is a string."""
    if value is not None and _REFERENCE.fullmatch(value):
        return False
    if _IS_SECRET.search(name[-30:]):
        return True
    return bool(value and _IS_LIKELY.search(name[-30:]) and _OPAQUE.fullmatch(value))


def find_secrets(text: str, *, unfinished: bool = False) -> list[Span]:
    """Where the credentials are, in order and without overlaps."""
    spans: list[Span] = []
    for start, end in sorted(_matches(text, unfinished)):
        if spans and start <= spans[-1][1]:
            spans[-1] = (spans[-1][0], max(end, spans[-1][1]))
        else:
            spans.append((start, end))
    return spans


def _matches(text: str, unfinished: bool) -> Iterator[Span]:
    yield from (jwt.span("secret") for jwt in JWT.finditer(text) if jwt["secret"])
    for pattern in _PATTERNS[unfinished]:
        for match in pattern.finditer(text):
            secret, goes_on = match["secret"], unfinished and match.end() == len(text)
            if match.lastgroup == "basic" and not _is_user_and_password(secret):
                continue
            if (goes_on and secret.startswith("eyJ")) or _REFERENCE.fullmatch(secret):
                continue
            if redact_value(secret.rstrip(".")) == REDACTED:
                yield match.start("secret"), match.start("secret") + len(secret.rstrip("."))


def _is_user_and_password(encoded: str) -> bool:
    whole = encoded[: len(encoded) // 4 * 4]
    return re.fullmatch(rb"[ -~]+:[^\0-\x1f]*", b64decode(whole + "==")[:200]) is not None


def replace_spans(text: str, spans: Iterable[Span]) -> str:
    pieces, position = [], 0
    for start, end in spans:
        pieces.append(text[position:start])
        position = end
    return REDACTED.join([*pieces, text[position:]])
