"""An editor for a frame, and the rules' findings for its text."""

import re

from rich.text import Text
from textual.widgets import TextArea

from vance_inspect.errors import InspectError
from vance_inspect.inspection.findings import RANK
from vance_inspect.inspection.rules.frames import lint
from vance_inspect.protocol.catalog import Side
from vance_inspect.protocol.text import byte_size, visible
from vance_inspect.tui.drawing.jsonview import compact, indent_json
from vance_inspect.tui.drawing.lines import SIGNS, Span
from vance_inspect.tui.themes import roles

MAX_CHARACTERS = 256 << 10
_MAX_COLOURED = 2000
_MAX_LINT_LINES = 3
_TOKEN = re.compile(
    r'(?P<key>"(?:[^"\\]|\\.)*+"(?=\s*:))|(?P<string>"(?:[^"\\]|\\.)*+")'
    r"|(?P<number>-?\d[\d.eE+-]*)|(?P<literal>true|false|null)"
)


def check_size(text: str) -> str:
    if len(text) > MAX_CHARACTERS:
        raise InspectError(
            f"The editor takes up to {byte_size(MAX_CHARACTERS)}; `vance-inspect inject` sends more"
        )
    return text


class Editor(TextArea):
    def __init__(self, frame: str) -> None:
        self._frame, self._indented = frame, indent_json(frame)
        super().__init__(self._indented, compact=True)

    def load_frame(self, frame: str) -> None:
        self._frame, self._indented = frame, indent_json(frame)
        self.text = self._indented

    def frame(self, *, raw: bool = False) -> str:
        """Exactly what was loaded, until it is edited. Then without indentation, unless `raw`."""
        if self.text == self._indented:
            return self._frame
        return self.text if raw else compact(self.text)

    def get_line(self, line_index: int) -> Text:
        plain = self.document.get_line(line_index)
        if not plain.isprintable():  # Pasted. Keep its length, or the cursor would be misplaced.
            plain = "".join(c if c == "\t" or visible(c) == c else "\ufffd" for c in plain)
        text, styles = Text(plain, end="", no_wrap=True), roles(self.app.theme)
        for token in _TOKEN.finditer(plain[:_MAX_COLOURED]):
            text.stylize(styles[token.lastgroup or "plain"], *token.span())
        return text


def lint_lines(text: str, sender: Side) -> list[Span]:
    """A line for each of the most severe problems, or one that says there are none."""
    found = sorted(lint(text, sender), key=lambda violation: -RANK[violation.rule.level])
    lines = [(f"{SIGNS[r.level]} {r.name}: {message}", r.level) for r, message, *_ in found]
    more = [(f"and {len(lines) - _MAX_LINT_LINES} more", "faint")] * (len(lines) > _MAX_LINT_LINES)
    return [*lines[:_MAX_LINT_LINES], *more] or [("✔ valid", "good")]
