"""Lines of styled text. Control characters and markup in it are shown as text."""

import time
from collections.abc import Iterable, Iterator
from enum import Enum

from rich.console import RenderableType
from rich.padding import Padding
from rich.style import Style
from rich.text import Text

from vance_inspect.errors import InspectError
from vance_inspect.protocol.text import byte_size, duration, visible

Span = tuple[str, str]
"""Text, and its role in `themes`."""

SIGNS = {"error": "✖", "warning": "▲", "drift": "≈", "note": "·"}
ARROWS = {"client": "→", "brain": "←"}
PARTIES = {"client": "client", "brain": "Brain", "proxy": "proxy"}

_PIECE = 2000
_HEAD, _TAIL = 512 << 10, 64 << 10


class Hint(Enum):
    MAY_PAUSE = "There is nothing to show yet, but other work may run."
    SCROLL_HERE = "Scroll to the next line."


Drawing = Iterator[RenderableType | Hint]


def line(*parts: str | Span | Text) -> Text:
    text = Text()
    for part in parts:
        if isinstance(part, Text):
            text.append_text(part)
        elif isinstance(part, str):
            text.append(visible(part))
        else:
            text.append(visible(part[0]), part[1])
    return text


def sentence(error: InspectError) -> str:
    return str(error).removesuffix(".") + "."


def seconds_since(at: float) -> str:
    return f"{max(time.time() - at / 1000, 0):.0f} s"


def in_time(ms: float | None) -> str:
    """Such as ` in 12 ms`; empty for a source without times."""
    return "" if ms is None else f" in {duration(ms)}"


def link(number: int) -> Text:
    """An event's number, which a click goes to."""
    return clickable(line((f"#{number}", "link")), f"reveal({number:d})")


def clickable(text: Text, action: str) -> Text:
    text.stylize(Style(meta={"@click": f"screen.{action}"}))
    return text


def indented(renderable: RenderableType, by: int = 2) -> RenderableType:
    return Padding(renderable, (0, 0, 0, by)) if by else renderable


def heading(title: str) -> Drawing:
    yield line()
    yield line((title, "heading"))


def facts(pairs: Iterable[tuple[str, str | Span | Text]]) -> Drawing:
    for name, value in pairs:
        yield indented(line((f"{name}: ", "key"), value))


def prose(text: str, role: str = "plain", indent: int = 0) -> Drawing:
    """Text of any length, in pieces that are each quick to wrap. Of megabytes, the two ends."""
    if len(text) > _HEAD + _TAIL:
        yield from prose(text[:_HEAD], role, indent)
        left_out = byte_size(len(text) - _HEAD - _TAIL)
        yield line((f"… {left_out} not shown; w saves the whole frame …", "warning"))
        text = text[-_TAIL:]
    for paragraph in text.split("\n"):
        for start in range(0, len(paragraph) or 1, _PIECE):
            yield indented(line((paragraph[start : start + _PIECE], role)), indent)
