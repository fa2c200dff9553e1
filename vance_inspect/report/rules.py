"""The rules, listed and explained. docs/rules.md is written from the same definitions."""

import textwrap
from collections.abc import Iterator
from dataclasses import fields
from itertools import groupby

from vance_inspect.conversation.window import SHARED_WINDOW, WINDOW
from vance_inspect.inspection.findings import Rule
from vance_inspect.inspection.limits import NAMES, TimeLimits
from vance_inspect.inspection.rulebook import RULES
from vance_inspect.inspection.rules.waiting import MAX_WAITING
from vance_inspect.report.paint import Paint

_DEADLINES = "\n".join(
    f"| `{name}` | {each.default} | {each.metadata['for']} |"
    for name, each in zip(NAMES, fields(TimeLimits), strict=True)
)
_INTRODUCTION = f"""\
# Rules

<!-- Generated from the rule definitions by `make docs`. Edit those, not this page. -->

A Brain that follows the written spec and the shipped Brain both pass without an error or a warning.
`vance-inspect rules NAME` prints an entry of this page, and `--ignore NAME` turns a rule off.

| Level | Meaning |
|---|---|
| `error` | A peer did what the protocol forbids. |
| `warning` | Not forbidden, yet healthy peers do not do it: look for a bug. |
| `drift` | The shipped peers do this, although the spec says otherwise. Once per connection. |
| `note` | For your information only. |

Text output folds the drifts and their notes into one line. `--drift` prints each, and so do
`--fail-on drift` and `show --filter`. JSON, JUnit and the TUI always have them all.

A finding claims only what the recording shows. Where several causes fit, it names them.

One cause gives one error or warning. Its consequences, such as the Brain's `error` frame, a close
or a later deadline, are [`follow-on`](#follow-on) notes and appear among its related events.

Later events can overrule a finding. If the Brain accepts a type, channel, enum value or
bind that was flagged, or a late answer comes after all, the finding is withdrawn or becomes a note.
Live, it is shown until then; `check` reports only what stands at the end.

Between pods, the frames of `/internal/TENANT/ws/chat` are paired and their payloads and errors
checked; envelope, token, session and time are not judged. `/internal/engine-bind` is only shown.

Deadlines run on the time in the events, so they give the same findings live and offline. The end of
a file is not a close. Time that a frame was held is not counted. On a `partial` connection, as in a
HAR, time stops at its last event. After a gap, the rules stay silent about anything that may have
happened in it.

The entries below give the default deadlines. For a Brain with other timeouts, change them with
`--deadline NAME=SECONDS`, which may be repeated, or with commas in `VANCE_INSPECT_DEADLINE`.
A recording keeps the deadlines that it was made with, and they also apply to its replay. The option
overrides them.

| Deadline | Seconds | For |
|---|---|---|
{_DEADLINES}

The rules remember the last {WINDOW:,} ids, open requests and tool calls of a connection, its last
{SHARED_WINDOW:,} transfers, and the last {SHARED_WINDOW:,} sessions overall.
Of the requests that wait for a turn, they time {MAX_WAITING} at once.
"""


def listing(paint: Paint) -> Iterator[str]:
    width = max(map(len, RULES))
    for family, rules in groupby(RULES.values(), lambda rule: rule.family):
        yield paint("strong", family)
        for rule in rules:
            level = paint(rule.level, f"{rule.level:<7}")
            yield f"  {rule.name:<{width}} {level} {rule.summary}"


def explanation(rule: Rule, paint: Paint) -> Iterator[str]:
    yield f"{paint('strong', rule.name)} ({paint(rule.level, rule.level)})"
    for heading, text in _parts(rule):
        yield f"\n{heading}"
        yield textwrap.fill(text, 78, initial_indent="  ", subsequent_indent="  ")


def reference() -> Iterator[str]:
    yield _INTRODUCTION.rstrip()
    for family, rules in groupby(RULES.values(), lambda rule: rule.family):
        yield f"\n## {family}"
        for rule in rules:
            yield from section(rule)


def section(rule: Rule) -> Iterator[str]:
    yield f"\n### {rule.name}\n"
    yield f"**{rule.level}**: {rule.summary} {rule.effect}\n\n*Fix:* {rule.fix}"


def _parts(rule: Rule) -> list[tuple[str, str]]:
    return [
        ("What happened", rule.summary),
        ("What follows", rule.effect),
        ("What to change", rule.fix),
    ]
