"""Message blocks as a user would see them, with what is invalid in them marked."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from rich import box
from rich.columns import Columns
from rich.console import Group, RenderableType
from rich.panel import Panel
from rich.text import Text

from vance_inspect.inspection.findings import Finding
from vance_inspect.protocol.text import byte_size, clip, quote
from vance_inspect.tui.drawing.lines import SIGNS, Drawing, line

_MAX_BLOCKS, _MAX_ITEMS = 200, 12
_CARD_WIDTH = 28

_Parts = Iterator[RenderableType]


@dataclass(frozen=True, slots=True)
class _Part:
    """A block, or a button or card in one, with the findings of its event."""

    value: Any
    path: str
    findings: list[Finding]

    def get(self, name: str) -> Any:
        return self.value.get(name) if isinstance(self.value, dict) else None

    def field(self, name: str, role: str = "plain", before: str = "") -> Text:
        """Empty if the field is absent and has no finding."""
        value = self.get(name)
        shown = clip(value, 2000) if isinstance(value, str) and value else quote(value)
        if finding := self._finding(f"{self.path}.{name}"):
            problem = f"no {name}" if value is None else f"{name}: {shown}"
            return line(before, (f"{SIGNS[finding.level]} {problem}", finding.level))
        return line() if value is None else line((before, "faint"), (shown, role))

    def items(self, name: str, draw: "Callable[[_Part], RenderableType]") -> _Parts:
        values = self.get(name)
        if not values or not isinstance(values, list):
            yield self.field(name)
            return
        parts = [
            draw(_Part(value, f"{self.path}.{name}.{place}", self.findings))
            for place, value in enumerate(values[:_MAX_ITEMS])
        ]
        more = [line((f"+{len(values) - _MAX_ITEMS} more", "faint"))] * (len(values) > _MAX_ITEMS)
        yield Columns([*parts, *more])

    def problem(self) -> Text:
        """What is wrong with it as a whole."""
        found = self._finding(self.path)
        return line((f" {SIGNS[found.level]} {found.rule}", found.level)) if found else line()

    def _finding(self, path: str) -> Finding | None:
        return next((f for f in self.findings if f".{f.path}".endswith(f".{path}")), None)


def draw_blocks(blocks: Any, path: str, findings: Iterable[Finding]) -> Drawing:
    """`path` is the end of the findings' paths up to the array."""
    if not isinstance(blocks, list):
        yield line((f"{SIGNS['error']} not an array of blocks: {quote(blocks)}", "error"))
        return
    for place, value in enumerate(blocks[:_MAX_BLOCKS]):
        block = _Part(value, f"{path}.{place}", list(findings))
        kind = block.get("type")
        yield from filter(None, _DRAWERS.get(kind if type(kind) is str else "", _unknown)(block))
        if problem := block.problem():
            yield problem
    if len(blocks) > _MAX_BLOCKS:
        yield line((f"+{len(blocks) - _MAX_BLOCKS:,} more blocks", "faint"))


def _framed(parts: Iterable[RenderableType], width: int | None = None) -> Panel:
    content = Group(*filter(None, parts))
    return Panel(content, box.ROUNDED, border_style="faint", expand=bool(width), width=width)


def _text(block: _Part) -> _Parts:
    text = block.get("text")
    if isinstance(text, str) and "\n" in text:
        yield from (line(each or " ") for each in text[:4000].split("\n"))
    else:
        yield block.field("text")


def _button(button: _Part) -> Text:
    title = button.field("title", "strong") or line(quote(button.value))
    face = line("[ ", title, " ↗" * (button.get("url") is not None), " ]")
    face.stylize_before("chip")
    fields = [button.field(name, before=" ") for name in ("url", "payload")]
    marked = (field for field in fields if field.plain[1:2] in SIGNS.values())
    return line(face, *marked, button.problem())


def _buttons(block: _Part) -> _Parts:
    yield from _text(block)
    yield from block.items("buttons", _button)


def _card(card: _Part, width: int = 50) -> Panel:
    image, title = (
        card.field("image_url", "faint", "▣\N{NO-BREAK SPACE}"),
        card.field("title", "strong"),
    )
    parts = [image, title, card.field("subtitle"), *card.items("buttons", _button)]
    return _framed(parts, width)


def _slide(card: _Part) -> RenderableType:
    wrong = card.field("type") if card.get("type") != "card" else line()
    return Group(_card(card, _CARD_WIDTH), *filter(None, [wrong, card.problem()]))


def _slider(block: _Part) -> _Parts:
    yield line(("‹ slider ›", "faint"))
    yield from block.items("cards", _slide)


def _image(block: _Part) -> _Parts:
    size = block.field("width", "faint", "  "), block.field("height", "faint", "×")
    name = block.field("alt", "strong") or line(("image", "strong"))
    yield _framed([line("▣ ", name, *size), block.field("url", "faint")])


def _file(block: _Part) -> _Parts:
    size = block.get("size")
    valid = type(size) is int and size >= 0
    weight = line((f"  {byte_size(size)}", "faint")) if valid else block.field("size", before="  ")
    name = line("▤ ", block.field("filename", "strong"), block.field("mime", "faint", "  "), weight)
    yield _framed([name, block.field("url", "faint")])


def _translation(block: _Part) -> _Parts:
    yield block.field("original", "thinking")
    yield line("⇄ ", block.field("translated", "strong"), block.field("locale", "faint", "  "))


def _unknown(block: _Part) -> _Parts:
    kind = block.get("type")
    title = "? block without a type" if kind is None else f"? unknown block type {quote(kind)}"
    yield _framed([line((title, "warning")), line((quote(block.value, 200), "faint"))])


_DRAWERS: dict[str, Callable[[_Part], Iterable[RenderableType]]] = {
    "text": _text,
    "buttons": _buttons,
    "card": lambda block: [_card(block)],
    "slider": _slider,
    "image": _image,
    "file": _file,
    "translation": _translation,
}
