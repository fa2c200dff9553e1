"""Finding the value after a secret's name: in a header, YAML, a shell, a URL or a program."""

import re
from collections.abc import Iterator

from vance_inspect.recording.redaction.names import certainty, is_secret

_SCHEME = re.compile(
    r"[ \t]*+\\*+[\"']?(?i:bearer|basic|token|bot|apikey|negotiate) ++"
    r"(?!(?:token|header|auth\w*|scheme|credentials?|and|or|is)\b(?!-))"
    r"(?P<secret>\w(?:\.*+[\w~+/=-]++)*+)"
)
_COOKIES = re.compile(r" ?(?P<secret>[\w.-]{1,80}=[^\s;\"'\\]++(?:; ?[\w.-]++=[^\s;\"'\\]++)*+)")
_BARE = r"(?:[^\s\"'`\\,;&]|[,;&](?![\s\"'\\]|\Z|[\w.-]{1,40}=))"
_VALUE = re.compile(
    r"(?:[=>](?= ?[\"'])(?<!==)|\*\*(?= ))?"  # The rest of := or =>, or of a label in bold.
    r"[ \t]{0,40}+(?:(?P<quote>\\{0,7}[\"']|(?<= )`)(?![\s),+])"
    r"(?P<quoted>(?:(?!(?P=quote))(?:\\.|[^\n])){1,1024}+)(?:(?P=quote)|\Z)"
    rf"|(?![=>|:$<{{\[(*#+])(?P<bare>{_BARE}{{1,64}}+))"
)
"""The beginning of a bare value decides, so that a long word is not read again and again."""
_REST_OF_BARE = re.compile(f"{_BARE}*+")
_BLOCK = re.compile(
    r" [|>][+-]?\r?\n(?P<indent> ++)(?P<secret>\S[^\r\n]*+(?:\r?\n(?P=indent)[^\r\n]++)*+)"
)
"""A block scalar of YAML."""
_REFERENCE = re.compile(r"(?:\{\{ ?secret|\$\{\w+)\Z")
"""As in Vancetope's `{{secret:vault:name}}` and a shell's `${PASSWORD:?unset}`."""
_LABEL = re.compile(
    r"(?=[A-Z][a-z])(?i:(?!.*\d)(?:.*[ -])?(?:passw|secret|token)[^\W\d]*+(?: .*|\W*))"
    r"|[a-z]*+(?:\.[A-Za-z_]++)++\.?|.*…"
)
"""In a program: the caption of a field, or the name of a setting."""
_WORD_OR_CODE = re.compile(
    r"(?:[A-Z]?[a-z]{2,14}+|[A-Z]{2,12}+(?![a-z])|[_.])++[?!]?|[A-Za-z_.]*+[(\[<].*"
    r"|[a-z_][a-z\d_.]*+\((?:\)|[a-z_]|\Z).*|[a-z]++\.[a-z_]++\d|.{0,3}|(?:sha|base|utf-?|aes)\d+"
)
_KEYWORD = re.compile(
    r"(?i:.*(?:secret|password|key|token)|str(?:ing)?|text|bytes|bool(?:ean)?|int|number|any|true"
    r"|false|null|none|nil|yes|no|undefined|required|optional|hidden|unset|empty|missing"
    r"|inherit)"
)
_YAML_KEY = re.compile(r"(?:\A|\n)[ \t]*+(?:- )?[a-z][\w.-]*+\Z")
_PARAMETER = re.compile(r"[?&][\w.-]++\Z")
_VARIABLE_OR_FLAG = re.compile(r"(?:\b[A-Z][A-Z\d_]*+|(?:--|;)[\w.-]++)\Z")
_TEST_RESULT = re.compile(r"(?<![\w-])PASS:\Z")
_SETTING = re.compile(r"[\d.]*|[/~].*")


def assigned_secret(text: str, sign: int, *, unfinished: bool) -> Iterator[tuple[int, int]]:
    """Where the credential is that follows the `:` or `=` at `sign`, if there is one."""
    before = text[max(sign - 80, 0) : sign]
    name = before.rstrip(" \t").rstrip("\\\"'*")
    if not certainty(name) or ("{" in before and _REFERENCE.search(before)):
        return
    if _TEST_RESULT.search(before[-5:] + text[sign]):
        return
    header = name[-13:].lower()
    if (
        (header == "authorization" and (match := _SCHEME.match(text, sign + 1)))
        or (header.endswith("cookie") and (match := _COOKIES.match(text, sign + 1)))
        or (certainty(name) == "certain" and (match := _BLOCK.match(text, sign + 1)))
    ):
        yield match.span("secret")
    elif (match := _VALUE.match(text, sign + 1)) and (value := match["quoted"]):
        if is_secret(name, value) and not _LABEL.fullmatch(value):
            yield match.span("quoted")
    elif match and _is_bare_secret(before, name, match, unfinished):
        start, rest = match.start("bare"), _REST_OF_BARE.match(text, match.end())
        value = text[start : (rest or match).end()].rstrip(".:)]}>")
        if text[sign] == "=" and _PARAMETER.search(before):
            value = value.partition("#")[0]
        if value:
            yield start, start + len(value)


def _is_bare_secret(before: str, name: str, match: re.Match[str], unfinished: bool) -> bool:
    text, value = match.string, match["bare"].rstrip(".:)]}>")
    certain = certainty(name) == "certain"
    sign = text[match.start() - 1 : match.start("bare")]
    in_url = sign == "=" and _PARAMETER.search(before)
    if sign == "=" and (in_url or _VARIABLE_OR_FLAG.search(before)):
        value = value.partition("#")[0] if in_url else value
        is_setting = value in ("true", "false") or (not certain and _SETTING.fullmatch(value))
        return not is_setting
    if sign == ":" and before.endswith(" "):
        return False
    if not (_WORD_OR_CODE.fullmatch(match["bare"]) or _WORD_OR_CODE.fullmatch(value)):
        return is_secret(name, value)
    # A plain word counts only where it is all that a line of YAML says.
    following = text[match.end() : match.end() + 1]
    ends_line = following in ("\r", "\n") or not (following or unfinished)
    is_yaml = sign == ": " and ends_line and _YAML_KEY.search(before)
    is_word = match["bare"].isalpha() and not _KEYWORD.fullmatch(value)
    return bool(certain and is_yaml and is_word)
