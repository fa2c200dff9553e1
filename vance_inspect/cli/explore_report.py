"""What `explore` prints: its progress, and its bugs and coverage as text, JSON or JUnit."""

import asyncio
import json
import shutil
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Element, SubElement

import click

from vance_inspect.cli.output import painter, print_lines
from vance_inspect.cli.playing import status_line
from vance_inspect.explore.bugs import Bug
from vance_inspect.explore.search import Search
from vance_inspect.explore.steps import steps_of
from vance_inspect.protocol.text import clip, count, duration, visible
from vance_inspect.report.junit import document
from vance_inspect.report.paint import Paint, plain

_TICK_SECONDS, _LINE_SECONDS = 0.25, 10


@dataclass(frozen=True)
class Result:
    search: Search
    failure: str | None
    interrupted: bool

    @property
    def bugs(self) -> list[Bug]:
        return [bug for bug in self.search.bugs if bug.proof]

    @property
    def unconfirmed(self) -> list[Bug]:
        return [bug for bug in self.search.bugs if not bug.proof]

    @property
    def new(self) -> list[Bug]:
        return [bug for bug in self.bugs if not self.search.baseline.knows(bug)]

    @property
    def error(self) -> str | None:
        """Why it cannot say that the Brain is fine."""
        if self.failure or self.interrupted:
            return self.failure or "the search was interrupted"
        coverage, knows = self.search.coverage, self.search.baseline.knows
        if self.new:
            return None
        if not coverage.done:
            return "the budget ran out before anything was tested"
        if not coverage.tested:
            return "the Brain turned every request away before its handler saw it"
        if any(bug.is_undecided and not knows(bug) for bug in self.search.bugs):
            return "something was seen that could not be confirmed"
        return None

    @property
    def status(self) -> int:
        return 130 if self.interrupted else 2 if self.error else 1 if self.new else 0


async def show_progress(search: Search) -> None:
    """Until it is cancelled. Without a terminal it prints a line now and then."""
    settings, announced, due = search.settings, set[Bug](), 0.0
    click.echo(f"Exploring for up to {settings.budget:g} s, with --seed {settings.seed}.", err=True)
    with status_line() as show:
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            time, bugs = f"[{search.seconds:.0f} s]", [bug for bug in search.bugs if bug.proof]
            for bug in set(bugs) - announced:
                show("", True)
                click.echo(f"{time} confirmed: {clip(_heading(bug), 110)}", err=True)
            announced.update(bugs)
            frames, fleeting = count(search.prober.frames, "frame"), search.seconds < due
            show(f"{time} {search.phase}: {frames}, {count(len(bugs), 'bug')}", fleeting)
            due = due if fleeting else search.seconds + _LINE_SECONDS


def show(result: Result, format: str) -> None:
    if format == "text":
        has_begun = result.search.coverage.done or result.search.bugs
        print_lines(_text(result, painter()) if has_begun else ())
    else:
        print(as_json(result) if format == "json" else _junit(result))
    if result.error:
        click.echo(f"vance-inspect: {result.error}", err=True)


def as_json(result: Result) -> str:
    """In ASCII, so that no control character of the traffic reaches a terminal."""
    search = result.search
    unseen = search.baseline.unseen(search.bugs, search.coverage.tested)
    report = {
        "bugs": [_bug(bug) | {"known": search.baseline.knows(bug)} for bug in result.bugs],
        "unconfirmed": [_bug(bug) for bug in result.unconfirmed],
        "gone": [known.model_dump() for known, gone in unseen if gone],
        "notRetested": [known.model_dump() for known, gone in unseen if not gone],
        "coverage": search.coverage.to_json() | {"frames": search.prober.frames},
        "seed": search.settings.seed,
        "error": result.error,
    }
    return json.dumps(report, indent=2)


def _bug(bug: Bug) -> dict[str, Any]:
    breach = bug.proof or bug.first
    return {
        "rule": breach.finding.rule,
        "message": breach.finding.message,
        "types": sorted(bug.types),
        "steps": list(steps_of(breach.trial)) if bug.proof else [],
        "recording": bug.recording,
        "came": bug.came and {"times": bug.came[0], "tries": bug.came[1]},
        "cause": bug.cause,
        "case": breach.case.name,
    }


def _text(result: Result, paint: Paint) -> Iterator[str]:
    search = result.search
    for bug in result.bugs:
        word = "known" if search.baseline.knows(bug) else "bug"
        yield f"{paint('error' if word == 'bug' else 'faint', word)}: {_heading(bug, paint)}"
        yield from (f"    {line}" for line in _details(bug))
        yield ""
    for bug in result.unconfirmed:
        why = "not yet confirmed" if bug.untried else "did not come again"
        why += f", seen {count(bug.sightings, 'time')}"
        yield f"{paint('warning', why)}: {_heading(bug, paint)}"
    for known, gone in search.baseline.unseen(search.bugs, search.coverage.tested):
        word = paint("client", "gone") if gone else paint("warning", "not retested")
        yield f"{word}: {visible(known.rule)}: {visible(known.message)}"
    width = min(shutil.get_terminal_size().columns, 100)
    for line in _coverage(result):
        yield from textwrap.wrap(line, width, subsequent_indent="    ", break_on_hyphens=False)
    new = f" ({len(result.new)} new)" if search.baseline.bugs else ""
    yield (
        f"{count(len(result.bugs), 'bug')}{new} in {count(search.prober.frames, 'frame')} "
        f"and {duration(1000 * search.seconds)}"
    )


def _heading(bug: Bug, paint: Paint = plain) -> str:
    finding = (bug.proof or bug.first).finding
    return f"{paint('strong', finding.rule)}: {finding.message}"


def _details(bug: Bug) -> Iterator[str]:
    assert bug.proof
    yield from (f"{n}. {step}" for n, step in enumerate(steps_of(bug.proof.trial), 1))
    if bug.came:
        yield "a race: it came in {} of {} runs".format(*bug.came)
    if not bug.shrunk:
        yield "the search ended before this was shrunk"
    yield f"types: {visible(', '.join(sorted(bug.types)))}"
    if bug.recording:
        yield f"recording: {visible(bug.recording)}"


def _coverage(result: Result) -> Iterator[str]:
    coverage = result.search.coverage.to_json()
    for key, words in {"succeeded": "Succeeded", "withoutReply": "Sent, with no reply due"}.items():
        if coverage[key]:
            yield f"{words}: {visible(', '.join(coverage[key]))}"
    for name, outcome in coverage["refused"].items():
        yield f"Never succeeded: {visible(name)}, which got {outcome}"
    by_reason: dict[str, list[str]] = {}
    for name, reason in coverage["skipped"].items():
        by_reason.setdefault(reason, []).append(name)
    for reason, names in by_reason.items():
        yield f"Skipped: {visible(', '.join(names))}: {reason}"
    yield from coverage["notes"]
    phases = (f"{name} {n['done']} of {n['cases']}" for name, n in coverage["phases"].items())
    if done := ", ".join(phases):
        yield f"Cases: {done}"


def _junit(result: Result) -> str:
    root, baseline = Element("testsuites", name="vance-inspect"), result.search.baseline
    suite = SubElement(root, "testsuite", name="explore")
    for bug in result.bugs:
        case = SubElement(suite, "testcase", classname="explore", name=visible(bug.cause))
        tag = "skipped" if baseline.knows(bug) else "failure"
        detail = SubElement(case, tag, message=_heading(bug))
        detail.text = "\n".join([_heading(bug), *_details(bug)])
    case = SubElement(suite, "testcase", classname="explore", name="search")
    if result.error:
        text = visible(result.error, lines=True)
        SubElement(case, "error", message=text.partition("\n")[0]).text = text
    SubElement(case, "system-out").text = "\n".join(_text(result, plain))
    return document(root)
