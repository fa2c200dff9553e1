"""Rules, and the findings that cite them."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from vance_inspect.protocol.catalog import Side

Level = Literal["note", "drift", "warning", "error"]
LEVELS: tuple[Level, ...] = ("note", "drift", "warning", "error")
RANK: dict[str, int] = {level: rank for rank, level in enumerate(LEVELS)}

Topic = Literal["replies", "session", "registry", "tools", "transfers", "channels"]


@dataclass(frozen=True, slots=True)
class Rule:
    name: str
    level: Level
    family: str
    summary: str
    """What happened."""
    effect: str
    """What the peer does as a result."""
    fix: str
    """What to change."""
    topic: Topic | None = None
    """The state that it depends on. Once the user has altered that, no peer is blamed."""

    @property
    def explanation(self) -> str:
        return f"{self.summary} {self.effect} {self.fix}"


DEFINED: dict[str, Rule] = {}
"""Filled as the rule modules load; read it as `inspection.rulebook.RULES`."""


@dataclass(frozen=True, slots=True)
class Family:
    """Defines rules under one heading of the reference."""

    name: str
    topic: Topic | None = None

    def __call__(self, name: str, level: Level, summary: str, effect: str, fix: str) -> Rule:
        DEFINED[name] = Rule(name, level, self.name, summary, effect, fix, self.topic)
        return DEFINED[name]


class Unknown(NamedTuple):
    """Something that the catalog lacks, and a newer Brain may have."""

    kind: Literal["type", "side", "channel", "value"]
    name: str
    """In words, such as `the type "x" on session`."""
    near_miss: str | None = None
    """What it would be a typo of."""


class Violation(NamedTuple):
    """What a check found in one event, before anything is known of cause and blame."""

    rule: Rule
    message: str
    path: str | None = None
    unknown: Unknown | None = None


@dataclass(slots=True)
class Finding:
    rule: str
    level: Level
    event: int | None
    """The number of the event at fault; None for a damaged line."""
    connection: int | None
    message: str
    path: str | None = None
    blame: Side | None = None
    related: list[int] = field(default_factory=list)
    excerpt: str = field(default="", repr=False)
    id: int = field(default=0, repr=False, compare=False)
    """Counts from 1. A finding is issued again under its id whenever it changes."""
    withdrawn: bool = field(default=False, repr=False)
    """Later events have refuted it."""
    of_drift: bool = field(default=False, repr=False)
    """It is a note on the Brain's usual answer to a drift."""

    @property
    def is_drift(self) -> bool:
        """Whether text output folds it away, as something that healthy peers do."""
        return self.level == "drift" or self.of_drift

    def to_json(self) -> dict[str, Any]:
        keys = ("rule", "level", "event", "connection", "message", "path", "blame", "related")
        return {key: getattr(self, key) for key in keys}

    def at_least(self, level: Level) -> bool:
        return RANK[self.level] >= RANK[level]
