"""A bug report in GitHub's Markdown.

All text from the traffic is put in a code span or a fence. There it can neither become markup
nor mention a person, and `#4` does not link to an issue.
"""

import json
import re
import shlex
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from itertools import islice
from typing import Any, NamedTuple

from vance_inspect.inspection.describe import label, summary
from vance_inspect.inspection.entry import Entry
from vance_inspect.inspection.findings import RANK, Finding
from vance_inspect.inspection.rulebook import RULES
from vance_inspect.protocol.envelope import tenant_of
from vance_inspect.protocol.handshake import read_hello
from vance_inspect.protocol.text import clip, count, duration, visible
from vance_inspect.recording.events import Comment, Frame, Handshake, Http
from vance_inspect.report.context import Context, EventGroup
from vance_inspect.report.diagram import sequence_diagram
from vance_inspect.report.findings import SIDE_NAMES, Report, fold, numbers, tally

_ROOM = 60_000
"""An issue on GitHub may have 65,536 characters. This counts bytes, and leaves the author some."""
_FINDINGS_ROOM, _COMMENTS_ROOM = 18_000, 8000
_MOST_VERSIONS = 6
_SERVER_KEYS = ("version", "protocolVersion")


class Subject(NamedTuple):
    """What a report is about."""

    name: str
    """Of the recording."""
    scrubbed: bool = False
    kept: Sequence[int] = ()
    """The events that were not scrubbed."""
    findings: Sequence[int] = ()
    """The events whose findings were asked for."""
    shown: Container[int] | None = None
    """The events that it shows; None for all."""

    def shows(self, number: int) -> bool:
        return self.shown is None or number in self.shown


class _Facts:
    """What the report says, gathered in one pass."""

    def __init__(self, asked: Sequence[int]) -> None:
        self.total = self.covered = 0
        self.first_at: float | None = None
        self.last_at = 0.0
        self.clients: dict[str, None] = {}
        self.brains: dict[str, None] = {}
        self.findings: list[Finding] = []
        self.comments: list[Comment] = []
        self.context = Context(asked)

    def add(self, entry: Entry, wanted: Callable[[int], bool]) -> None:
        event = entry.event
        if not entry.number:
            self.findings += entry.findings
            return
        self.total = entry.number
        self._note_versions(entry)
        chosen = wanted(entry.number)
        if isinstance(event, Comment):
            if chosen or (event.event and wanted(event.event)):
                self.comments.append(event)
        else:
            self.first_at = event.at if self.first_at is None else self.first_at
            self.last_at = max(self.last_at, event.at)
        if chosen:
            self.covered += 1
            self.findings += entry.findings
            self.context.add(entry)

    def _note_versions(self, entry: Entry) -> None:
        event = entry.event
        if isinstance(event, Handshake) and tenant_of(event.url) is not None:
            hello = read_hello(event.url, event.request_headers)
            self.clients[f"{clip(hello.profile, 32)} {clip(hello.version, 40)}".rstrip()] = None
        elif "greets" in entry.traits and isinstance(
            server := entry.message.data.get("server"), dict
        ):
            brain, protocol = (clip(str(server.get(k, "?")), 40) for k in _SERVER_KEYS)
            self.brains[f"{brain}, protocol {protocol}"] = None


def to_markdown(entries: Iterable[Entry], subject: Subject) -> tuple[str, int]:
    """The report, and how many events it covers."""
    facts = _Facts(subject.findings)
    for entry in entries:
        facts.add(entry, subject.shows)
    start = [*_overview(facts, subject), *_findings(facts), *_comments(facts)]
    end = _commands(facts, subject)
    middle = _context(facts.context, _ROOM - _size(start + end))
    return "\n\n".join([*start, *middle, *end]) + "\n", facts.covered


def _overview(facts: _Facts, subject: Subject) -> Iterator[str]:
    problem, name = facts.context.problem, subject.name
    title = f"`{problem.rule}` at event {problem.event}" if problem else "no problem flagged"
    yield f"## Vancetope traffic: {title}"
    found = tally([Report(name, facts.covered, facts.findings)])
    rows = {
        "Client": _versions(facts.clients),
        "Brain": _versions(facts.brains),
        "Recording": _code(name) + (", scrubbed of free content" if subject.scrubbed else ""),
        "Findings": found + (f", chosen from {facts.total:,}" * (facts.covered < facts.total)),
    }
    if subject.kept:
        rows["Not scrubbed"] = (
            f"{count(len(subject.kept), 'event')}: {_code(numbers(subject.kept, 40))}"
        )
    if facts.first_at is not None and facts.last_at > facts.first_at:
        began = datetime.fromtimestamp(facts.first_at / 1000, UTC)
        # Pasted frames have a time of day at most.
        when = f"{began:%Y-%m-%d %H:%M:%S} UTC" if began.year > 1970 else f"{began:%H:%M:%S}"
        rows["Time"] = f"{when}, for {duration(facts.last_at - facts.first_at)}"
    table = [f"| Reported with | vance-inspect {version('vance-inspect')} |", "|---|---|"]
    yield "\n".join(table + [f"| {key} | {value} |" for key, value in rows.items()])


def _versions(seen: dict[str, None]) -> str:
    named = [*map(_code, islice(seen, _MOST_VERSIONS)), *["…"] * (len(seen) > _MOST_VERSIONS)]
    return ", ".join(named) or "not recorded"


def _findings(facts: _Facts) -> list[str]:
    """The most severe first, so that notes are cut when space runs out."""
    groups = sorted(fold(facts.findings), key=lambda group: -RANK[group[0].level])
    explained: set[str] = set()
    blocks = (_finding(group, explained) for group in groups)
    return _section("Findings", blocks, len(groups), _FINDINGS_ROOM)


def _finding(group: Sequence[Finding], explained: set[str]) -> str:
    first, *repeats = group
    heading = f"**{first.level.capitalize()}** `{first.rule}`"
    heading += f" at event {first.event}" if first.event else ""
    heading += f". At fault: {SIDE_NAMES[first.blame]}." if first.blame else "."
    lines = [clip(first.message, 600)]
    if first.excerpt:
        lines.append(f"  | {first.excerpt}")
    if first.related:
        lines.append(f"  = related: {numbers(first.related)}")
    if repeats:
        where = numbers([repeat.event for repeat in repeats if repeat.event])
        lines.append(f"  = {count(len(repeats), 'more time')} {where}".rstrip())
    parts = [heading, _fenced("\n".join(lines))]
    if first.rule not in explained:
        explained.add(first.rule)
        parts.append(RULES[first.rule].explanation)
    return "\n\n".join(parts)


def _comments(facts: _Facts) -> list[str]:
    blocks = (
        (f"On event {comment.event}:\n\n" if comment.event else "")
        + _fenced(_cut(visible(comment.text[:4001], lines=True), 4000))
        for comment in facts.comments
    )
    return _section("Comments", blocks, len(facts.comments), _COMMENTS_ROOM)


def _section(title: str, blocks: Iterable[str], total: int, room: int) -> list[str]:
    kept = []
    for block in blocks:
        room -= _size([block])
        if room < 0:
            break
        kept.append(block)
    if len(kept) < total:
        kept.append(f"{total - len(kept):,} more did not fit here; the recording has them all.")
    return [f"### {title}", *kept] if total else []


def _context(context: Context, room: int) -> list[str]:
    runs = context.runs
    if not runs:
        return []
    at_fault = context.problem.event if context.problem else None
    title = "### Around the first problem" if context.problem else "### The last events"
    diagram = _fenced("\n".join(sequence_diagram(runs)), "mermaid")
    start = [title, diagram, "<details><summary>These events in full</summary>"]
    # The event at fault has three shares.
    share = min((room - _size(start) - 100) // (len(runs) + 2) - 400, 3000)
    shown = (_event(run, share * (3 if run.entry.number == at_fault else 1)) for run in runs)
    return [*start, *shown, "</details>"]


def _event(run: EventGroup, room: int) -> str:
    entry, event = run.entry, run.entry.event
    origin = f" from {SIDE_NAMES[entry.sender]}" if entry.sender else ""
    repeats = f", and {run.repeats:,} more like it" if run.repeats else ""
    heading = f"Event {entry.number}{origin}, {_code(clip(label(entry), 40))}{repeats}:"
    if isinstance(event, Frame) and isinstance(entry.message.root, dict):
        return f"{heading}\n\n{_json(entry.message.root, room)}"
    text = summary(entry) or label(entry)
    if isinstance(event, Http):
        bodies = (body for body in (event.request_body, event.response_body) if body)
        text = "\n".join([text, *map(visible, bodies)])
    elif isinstance(event, Frame) and event.text:
        text = visible(event.text[:room])
    return f"{heading}\n\n{_fenced(_cut(text, room))}"


def _json(root: Any, room: int) -> str:
    """Valid JSON if it can be: long strings and lists are cut before the structure is."""
    for longest, most in ((room, room // 8), (400, 12), (80, 3)):
        text = json.dumps(_abridged(root, longest, most), indent=2, ensure_ascii=False)
        text = visible(text, lines=True)
        if _size([fenced := _fenced(text, "json")]) <= room:
            return fenced
    return _fenced(_cut(text, room))


def _abridged(value: Any, longest: int, most: int) -> Any:
    if isinstance(value, str) and len(value) > longest:
        return f"{value[:longest]}… ({len(value):,} characters)"
    if isinstance(value, list):
        rest = [f"… ({len(value) - most:,} more)"] * (len(value) > most)
        return [_abridged(item, longest, most) for item in value[:most]] + rest
    if isinstance(value, dict):
        return {key: _abridged(item, longest, most) for key, item in value.items()}
    return value


def _commands(facts: _Facts, subject: Subject) -> list[str]:
    name, problem = subject.name, facts.context.problem
    file = shlex.quote(f"./{name}" if name.startswith("-") else name)
    brain = "--to http://localhost:9990 --user YOUR_USER"
    one = problem and (subject.findings or subject.shown is not None)
    which = f" --event {problem.event}" if problem and one else ""
    commands = [
        f"vance-inspect view {file}",
        f"vance-inspect replay {file} {brain}",
        f"vance-inspect reproduce {file} {brain}{which}",
    ]
    words = ["With the recording that belongs to this report."]
    if problem:
        words.append("The last command exits with 1 while the bug is there, and 0 once it is gone.")
    else:
        words.append("No rule knows this bug: give `reproduce` its symptom, as `--expect FILTER`.")
    if subject.scrubbed:
        words.append(
            "Names in it are aliases: add `--tenant`, and `--map OLD=NEW` for the project."
        )
    return [
        "### To see it again",
        " ".join(words),
        _fenced("\n".join(map(visible, commands)), "sh"),
    ]


def _code(text: str) -> str:
    """A code span, fit for a table. What could end either is spelt as a JSON escape."""
    return "`" + re.sub("[`|]", lambda mark: f"\\u{ord(mark[0]):04x}", visible(text) or " ") + "`"


def _fenced(text: str, language: str = "text") -> str:
    """The fence is longer than any in the text, and those are kept short."""
    text = re.sub("`{9,}", "````````…", text)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def _cut(text: str, room: int) -> str:
    kept = text.encode()[: max(room, 0)].decode(errors="ignore")
    return text if kept == text else kept + "…"


def _size(blocks: Iterable[str]) -> int:
    return sum(len(block.encode()) + 2 for block in blocks)
