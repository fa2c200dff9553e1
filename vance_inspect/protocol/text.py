"""Untrusted text, made safe to show and short enough to read."""

import json
import re

import orjson

# C0 and C1 controls drive terminals, the bidi controls reorder what is around them, and lone
# surrogates and the two noncharacters can be encoded in neither UTF-8 nor XML.
_HIDDEN = "\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff"
_UNSAFE = re.compile(f"[\x00-\x1f{_HIDDEN}]")
_UNSAFE_IN_LINES = re.compile(f"[\x00-\x09\x0b-\x1f{_HIDDEN}]")
_SHORT = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}


def encoding_of(start: bytes) -> str:
    """Of a user's file that begins so. Windows PowerShell's `>` writes UTF-16."""
    return json.detect_encoding(start)


def _escape(match: re.Match[str]) -> str:
    return _SHORT.get(match[0]) or f"\\u{ord(match[0]):04x}"


def visible(text: str, *, lines: bool = False) -> str:
    """Spell out control characters as JSON escapes; `lines` lets line feeds through."""
    if text.isprintable():
        return text
    return (_UNSAFE_IN_LINES if lines else _UNSAFE).sub(_escape, text)


def encodable(text: str) -> str:
    """With `?` for each lone surrogate, which neither UTF-8 nor a recording can hold."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def clip(text: str, width: int = 60) -> str:
    """One safe line from the first `width` characters."""
    return visible(text if len(text) <= width else text[: width - 1] + "…")


def quote(value: object, width: int = 60) -> str:
    """A JSON value as a message would cite it."""
    if isinstance(value, str):
        return f'"{clip(value, width)}"'
    return clip(orjson.dumps(value, default=str)[: width * 4 + 4].decode(errors="ignore"), width)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def duration(ms: float) -> str:
    if abs(ms) < 10:
        return f"{ms:.1f} ms"
    if abs(ms) < 1000:
        return f"{ms:.0f} ms"
    if abs(ms) < 600_000:
        return f"{ms / 1000:.1f} s".replace(".0 ", " ")
    return f"{ms / 60_000:.0f} min" if abs(ms) < 7_200_000 else f"{ms / 3_600_000:,.0f} h"


def byte_size(size: int) -> str:
    if size < 1024:
        return f"{size} B"
    return f"{size / 1024:.1f} KiB" if size < 1 << 20 else f"{size / (1 << 20):.1f} MiB"
