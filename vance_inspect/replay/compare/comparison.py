"""The outcome of comparing two runs, and its two printed forms. Run A is the earlier."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Self

from vance_inspect.inspection.findings import Finding
from vance_inspect.protocol.text import count, visible
from vance_inspect.replay.traffic import Transmission

Kind = Literal[
    "connection",
    "handshake",
    "request",
    "reply",
    "push",
    "shape",
    "value",
    "close",
    "finding",
    "slower",
    "skipped",
    "session",
    "credentials",
    "timeout",
    "timing",
]
_FOLD_AFTER = 3


@dataclass(frozen=True)
class Criteria:
    exact: bool = False
    ignore_paths: Sequence[str] = ()
    names: Mapping[str, str] = field(default_factory=dict)
    """What a name of run A is called in run B."""
    people: Mapping[str, str] = field(default_factory=dict)
    """The same for users and tenants."""


@dataclass(frozen=True, slots=True)
class Difference:
    kind: Kind
    message: str
    connection: int | None = None
    a: int | None = None
    """The number of the event in run A, if that has one to point at."""
    b: int | None = None
    path: str | None = None

    @classmethod
    def at(
        cls,
        kind: Kind,
        message: str,
        a: Transmission | None,
        b: Transmission | None,
        path: str | None = None,
    ) -> Self:
        """Equal messages share one string, as a long run may have the same one in every turn."""
        connection = next(item.connection_number for item in (a, b) if item)
        numbers = (a.number if a else None, b.number if b else None)
        return cls(kind, sys.intern(message), connection, *numbers, path and sys.intern(path))


@dataclass(slots=True)
class Comparison:
    differences: list[Difference] = field(default_factory=list)
    notes: list[Difference] = field(default_factory=list)
    """They do not make the runs differ."""
    findings: list[Finding] = field(default_factory=list)
    """The errors and warnings of run B, whether new or not."""
    connections: int = 0
    requests: int = 0
    """Both count what the two runs have in common."""

    @property
    def same(self) -> bool:
        return not self.differences

    def as_json(self) -> dict[str, Any]:
        return {
            "same": self.same,
            "connections": self.connections,
            "requests": self.requests,
            "differences": [asdict(item) for item in self.differences],
            "notes": [asdict(item) for item in self.notes],
            "findings": [finding.to_json() for finding in self.findings],
        }


def render(comparison: Comparison, a: str = "recorded", b: str = "live") -> list[str]:
    """Plain lines that are safe to print, the verdict last. `a` and `b` name the runs."""
    reported = {item.b for item in comparison.differences if item.kind == "finding"}
    found = [
        Difference("finding", f"{f.level} {f.rule}: {f.message}", f.connection, b=f.event)
        for f in comparison.findings
        if f.event not in reported
    ]
    sections = {"note": comparison.notes, b: found, "differs": comparison.differences}
    lines = [line for word, items in sections.items() for line in _lines(items, word, a, b)]
    verdict = (
        "Same behaviour" if comparison.same else count(len(comparison.differences), "difference")
    )
    requests = count(comparison.requests, "request")
    lines.append(
        f"{verdict}: compared {requests} on {count(comparison.connections, 'connection')}."
    )
    return [visible(line) for line in lines]


def _lines(items: list[Difference], word: str, a: str, b: str) -> list[str]:
    by_message: dict[str, list[Difference]] = {}
    for item in items:
        by_message.setdefault(item.message, []).append(item)
    lines = []
    for repeats in by_message.values():
        lines += [f"{word}: {item.message}{_place(item, a, b)}" for item in repeats[:_FOLD_AFTER]]
        if len(repeats) > _FOLD_AFTER:
            lines[-1] += f", and {len(repeats) - _FOLD_AFTER:,} more like it"
    return lines


def _place(item: Difference, a: str, b: str) -> str:
    places = [("connection ", item.connection), (f"{a} #", item.a), (f"{b} #", item.b)]
    text = ", ".join(f"{name}{number}" for name, number in places if number)
    return f" ({text})" if text else ""
