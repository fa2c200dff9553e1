"""Events as a Mermaid sequence diagram."""

import re
from collections.abc import Iterator, Sequence

from vance_inspect.inspection.describe import label, summary
from vance_inspect.protocol.text import clip, duration
from vance_inspect.recording.events import Close
from vance_inspect.report.scene import Beat

_PAUSE_MS = 5000
# Mermaid gives a meaning to much else: `;` and `%%` end a line, and `<`, `#` and `$$` begin markup.
_UNSAFE = re.compile(r"[^\w .,/()'→…×-]")


def sequence_diagram(beats: Sequence[Beat]) -> Iterator[str]:
    yield "sequenceDiagram"
    connections = dict.fromkeys(beat.entry.event.connection for beat in beats)
    for number in connections:
        name = "Client, REST" if number is None else f"Client {number}"
        yield f"    participant {_client(number)} as {name}"
    yield "    participant B as Brain"
    previous = None
    for beat in beats:
        event = beat.entry.event
        both = f"{_client(event.connection)},B"
        if previous and not previous.repeats:
            pause = event.at - previous.entry.event.at
            if pause >= _PAUSE_MS:
                yield f"    Note over {both}: {duration(pause)} later"
        previous = beat
        yield f"    {_arrow(beat)}: {_caption(beat)}"
        if problem := next((f for f in beat.entry.findings if f.at_least("warning")), None):
            yield f"    Note over {both}: {problem.level.upper()} {problem.rule}"


def _client(connection: int | None) -> str:
    return "R" if connection is None else f"C{connection}".replace("-", "_")


def _arrow(beat: Beat) -> str:
    entry = beat.entry
    client = _client(entry.event.connection)
    ends = isinstance(entry.event, Close) or entry.action in ("dropped", "withheld")
    line = "-x" if ends else "-->>" if entry.request else "->>"
    return f"B{line}{client}" if entry.sender == "brain" else f"{client}{line}B"


def _caption(beat: Beat) -> str:
    entry = beat.entry
    detail = f"×{beat.repeats + 1:,}" if beat.repeats else clip(summary(entry), 40)
    words = (f"{entry.number}.", entry.action and f"({entry.action})", label(entry), detail)
    text = " ".join(filter(None, words)).replace('"', "'")
    return _UNSAFE.sub(lambda unsafe: f"#{ord(unsafe[0])};", text)
