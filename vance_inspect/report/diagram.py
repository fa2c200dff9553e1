"""Events as a Mermaid sequence diagram."""

import re
from collections.abc import Iterator, Sequence

from vance_inspect.inspection.describe import alteration, label, route, summary
from vance_inspect.protocol.text import clip, duration
from vance_inspect.recording.events import Close, Handshake, Http, outcome_is_planted
from vance_inspect.report.context import EventGroup

_PAUSE_MS = 5000
# Mermaid gives a meaning to much else: `;` and `%%` end a line, and `<`, `#` and `$$` begin markup.
_UNSAFE = re.compile(r"[^\w .,/()'→…×-]")


def sequence_diagram(runs: Sequence[EventGroup]) -> Iterator[str]:
    yield "sequenceDiagram"
    connections = dict.fromkeys(run.entry.event.connection for run in runs)
    for number in connections:
        name = "Client, REST" if number is None else f"Client {number}"
        yield f"    participant {_client(number)} as {name}"
    if any("P" in _ends(run) for run in runs):
        yield "    participant P as Proxy"
    yield "    participant B as Brain"
    previous = None
    for run in runs:
        event = run.entry.event
        both = f"{_client(event.connection)},B"
        if previous and not previous.repeats:
            pause = event.at - previous.entry.event.at
            if pause >= _PAUSE_MS:
                yield f"    Note over {both}: {duration(pause)} later"
        previous = run
        yield f"    {_arrow(run)}: {_caption(run)}"
        if problem := next((f for f in run.entry.findings if f.at_least("warning")), None):
            yield f"    Note over {both}: {problem.level.upper()} {problem.rule}"


def _client(connection: int | None) -> str:
    return "R" if connection is None else f"C{connection}".replace("-", "_")


def _ends(run: EventGroup) -> tuple[str, str]:
    """Where its arrow begins and ends. What the proxy made, kept or answered has one end there."""
    entry, event = run.entry, run.entry.event
    names = {"client": _client(event.connection), "proxy": "P", "brain": "B"}
    source, target = route(entry) or ("client", "brain")
    answered = isinstance(event, Handshake | Http) and outcome_is_planted(event)
    kept = answered or entry.action in ("dropped", "withheld")
    return names[source], names["proxy" if kept else target]


def _arrow(run: EventGroup) -> str:
    entry = run.entry
    stops = isinstance(entry.event, Close) or entry.action in ("dropped", "withheld")
    return ("-x" if stops else "-->>" if entry.request else "->>").join(_ends(run))


def _caption(run: EventGroup) -> str:
    entry = run.entry
    detail = f"×{run.repeats + 1:,}" if run.repeats else clip(summary(entry), 40)
    altered = alteration(entry)
    words = (f"{entry.number}.", altered and f"({altered})", label(entry), detail)
    text = " ".join(filter(None, words)).replace('"', "'")
    return _UNSAFE.sub(lambda unsafe: f"#{ord(unsafe[0])};", text)
